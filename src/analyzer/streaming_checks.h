#pragma once

#include "common/settings.h"
#include "plan/plan.h"

namespace headrace {

// Throws Spark's error if it would refuse to start this plan as a stream in this mode.
void check_streaming_plan(const Plan& plan, OutputMode mode, const Settings& settings);

// Throws if the plan, which is about to run once, reads a stream.
void check_batch_plan(const Plan& plan);

}  // namespace headrace
