#pragma once

#include "functions/cast.h"

namespace headrace {

// What Spark knows of a cast from its types alone.

bool can_cast(const DataType& from, const DataType& to, CastMode mode);

// Whether Spark declares the result nullable even if the input is not.
bool cast_may_give_null(const DataType& from, const DataType& to);

}  // namespace headrace
