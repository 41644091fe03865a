#pragma once

#include "exec/operator.h"
#include "plan/plan.h"

namespace headrace {

// Operators that keep nothing from one batch of rows to the next. Each takes its node of the plan.

OperatorPtr make_scan(const Plan& plan);
OperatorPtr make_project(const Plan& plan);
OperatorPtr make_filter(const Plan& plan);
OperatorPtr make_union(const Plan& plan);
OperatorPtr make_expand(const Plan& plan);
OperatorPtr make_explode(const Plan& plan);
OperatorPtr make_time_window(const Plan& plan);
OperatorPtr make_session_window(const Plan& plan);

// Reads splits in parallel, as a scan does.
void read_splits(const std::vector<Split>& splits, Execution& execution, const Emit& emit);

}  // namespace headrace
