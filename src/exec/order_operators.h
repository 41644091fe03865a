#pragma once

#include "exec/operator.h"
#include "plan/plan.h"

namespace headrace {

// A stable sort in memory. With `keep`, only that many leading rows are held and emitted.
OperatorPtr make_sort(const Plan& plan, std::optional<int64_t> keep = std::nullopt);

// `stops_early` lets it leave the rest of its input unread, which a stream's input must not be.
OperatorPtr make_limit(const Plan& plan, bool stops_early);

}  // namespace headrace
