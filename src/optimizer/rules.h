#pragma once

#include "common/settings.h"
#include "plan/plan.h"

// The optimizer's rules, each in a file of its name. Every rule keeps the plan's output, and leaves a
// TimeWindow or SessionWindow directly under its Aggregate.
namespace headrace::rules {

// Computes constant expressions, and drops the operands and filters that constants decide.
PlanPtr fold_constants(const PlanPtr& plan);

// Moves each part of a filter or join condition towards the scans. Rows that are removed below a Watermark do
// not move it, so this rule takes the same steps as Spark, inferred filters included.
PlanPtr push_filters(const PlanPtr& plan, const Settings& settings);

// Removes the columns that nothing reads, down to the scans' requests.
PlanPtr prune_columns(const PlanPtr& plan);

// Merges a projection into the one above it, and removes those that change nothing.
PlanPtr collapse_projects(const PlanPtr& plan);

}  // namespace headrace::rules
