#pragma once

#include <memory>
#include <string>

#include "common/options.h"
#include "exec/runtime.h"
#include "plan/relation.h"

namespace headrace {

// Spark's data sources "statestore" and "state-metadata", over a checkpoint that may be in use.

std::shared_ptr<const Table> open_state_table(const std::string& checkpoint, const Options& options,
                                              const Runtime& runtime);
std::shared_ptr<const Table> open_state_metadata(const std::string& checkpoint, const Runtime& runtime);

}  // namespace headrace
