#pragma once

#include <optional>

#include "plan/join.h"

namespace headrace {

// What the condition of a join between two streams says about when a stored row can match no more.
// Both functions take a Join node.

// The position of the first equality that has an event time, or a window made from one, as an operand.
// Both sides then evict the rows whose value of that key is at or before the watermark.
std::optional<size_t> event_time_equality(const Plan& join);

// Solves the range condition for `side`, with the watermark in place of the other side's event time. That
// side's rows can go once their time is at or before the watermark plus this offset; `r < l + 10 s` gives the
// left side -10 s. Nothing if the condition gives no bound. To apply it, the side needs an event time too.
std::optional<Millis> eviction_offset(const Plan& join, JoinSide side);

}  // namespace headrace
