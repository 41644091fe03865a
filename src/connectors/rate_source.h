#pragma once

#include <memory>

#include "common/options.h"
#include "exec/runtime.h"
#include "streaming/source.h"

namespace headrace {

// Both give the columns `timestamp` and `value`, which counts from 0.

// So many rows for each second of the clock.
std::shared_ptr<const StreamTable> open_rate_stream(const Options& options, const Runtime& runtime);

// So many rows in each batch, whatever the clock says.
std::shared_ptr<const StreamTable> open_rate_micro_batch_stream(const Options& options);

}  // namespace headrace
