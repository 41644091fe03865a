#pragma once

#include <functional>

#include "functions/cast.h"
#include "functions/time_zone.h"

namespace headrace {

// Converts a column, giving null for each value that it cannot convert.
using Conversion = std::function<ArrayPtr(const ArrayPtr&)>;

// The conversion between two different types that are not nested, and that can_cast() allows.
// Only CastMode::kLegacy makes a difference: integers then wrap instead of becoming null.
Conversion make_conversion(const DataType& from, const DataType& to, CastMode mode, const TimeZone& zone);

}  // namespace headrace
