#pragma once

#include <optional>

#include "functions/call_site.h"

namespace headrace {

enum class Operator { kAdd, kSubtract, kMultiply, kDivide, kIntegerDivide, kRemainder, kPositiveRemainder };

// An operator on dates, timestamps or intervals. Nothing if the operands are not such a pair; two ANSI
// intervals of one kind add as integers do, and so are left to the caller.
std::optional<BoundScalar> bind_time_arithmetic(const CallSite& call, Operator op);

}  // namespace headrace
