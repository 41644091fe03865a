#pragma once

#include "common/settings.h"
#include "plan/plan.h"

namespace headrace {

// A cheaper plan with the same output. Watermarks move exactly as they do under Spark's optimizer.
PlanPtr optimize(PlanPtr plan, const Settings& settings);

}  // namespace headrace
