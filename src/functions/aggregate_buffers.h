#pragma once

#include <string_view>
#include <vector>

#include "functions/aggregator.h"

namespace headrace {

// An aggregate's state as the state reader shows it. Counts, sums, averages and extremes have Spark's buffer
// columns. Any other aggregate, whose buffer is not Spark's, shows its result so far under its own name.
Schema buffer_fields(std::string_view name, const BoundAggregate& function);
std::vector<ArrayPtr> buffer_columns(std::string_view name, const BoundAggregate& function,
                                     const States& states);

}  // namespace headrace
