#pragma once

#include <functional>
#include <memory>

#include "exec/runtime.h"
#include "exec/writer.h"
#include "plan/relation.h"

namespace headrace {

// Keeps a whole result, in order, and on commit hands it over as a table that can be scanned many times.
// What arrives while the memory budget is exceeded goes to a scratch file, which lives as long as the table.
std::unique_ptr<Writer> make_spilling_writer(Schema schema, const Runtime& runtime,
                                             std::function<void(std::shared_ptr<const Table>)> consumer);

}  // namespace headrace
