#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "plan/plan.h"

namespace headrace {

// Analyzes a SELECT over these relations, which have no rows:
//   items (id int not null, name string, price double, place struct<x: int, y: int>)
//   views (ad string, shown timestamp, paid int)   a stream with a watermark on `shown`
//   clicks (target string, clicked timestamp)      a stream with a watermark on `clicked`
PlanPtr analyze_sql(std::string_view sql);

// The condition of the Error that `action` throws, or "no error".
std::string condition_of(const std::function<void()>& action);

// The first node of this kind from the top, left before right; null if there is none.
template <class Node>
const Plan* find_node(const Plan& plan) {
  if (plan.as<Node>()) {
    return &plan;
  }
  for (const PlanPtr& child : plan.children) {
    if (const Plan* found = find_node<Node>(*child)) {
      return found;
    }
  }
  return nullptr;
}

}  // namespace headrace
