#include "plan/plan.h"

#include <algorithm>

#include "common/overloaded.h"

namespace headrace {

bool is_streaming(const Plan& plan) {
  if (const auto* scan = plan.as<plan::Scan>()) {
    return scan->relation->is_streaming();
  }
  return std::ranges::any_of(plan.children, [](const PlanPtr& child) { return is_streaming(*child); });
}

PlanPtr with_children(const Plan& plan, std::vector<PlanPtr> children) {
  return make_plan(plan.node, std::move(children), plan.output);
}

Plan::Node map_expressions(Plan::Node node, const std::function<ExprPtr(const ExprPtr&)>& rewrite) {
  const auto one = [&](ExprPtr& expression) {
    if (expression != nullptr) {
      expression = rewrite(expression);
    }
  };
  const auto each = [&](std::vector<ExprPtr>& expressions) { std::ranges::for_each(expressions, one); };
  std::visit(Overloaded{
                 [&](plan::Project& project) { each(project.expressions); },
                 [&](plan::Filter& filter) { one(filter.condition); },
                 [&](plan::Sort& sort) { std::ranges::for_each(sort.keys, one, &SortKey::value); },
                 [&](plan::Aggregate& aggregate) {
                   each(aggregate.keys);
                   for (AggregateCall& call : aggregate.aggregates) {
                     each(call.arguments);
                     one(call.filter);
                   }
                 },
                 [&](plan::TimeWindow& window) { one(window.time); },
                 [&](plan::SessionWindow& session) {
                   one(session.time);
                   one(session.end);
                 },
                 [&](plan::Join& join) {
                   for (plan::Join::Equality& equality : join.equalities) {
                     one(equality.left);
                     one(equality.right);
                   }
                   one(join.condition);
                 },
                 [&](plan::Explode& explode) { one(explode.collection); },
                 [&](plan::Expand& expand) { std::ranges::for_each(expand.projections, each); },
                 [](auto& /*without_expressions*/) {},
             },
             node);
  return node;
}

}  // namespace headrace
