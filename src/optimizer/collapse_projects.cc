#include <algorithm>
#include <map>

#include "optimizer/inlining.h"
#include "optimizer/rules.h"

namespace headrace::rules {
namespace {

void count_uses(const Expr& expression, std::map<ColumnId, int>& uses) {
  if (const auto* column = expression.as<expr::Column>()) {
    ++uses[column->id];
  }
  for (const ExprPtr& child : expression.children) {
    count_uses(*child, uses);
  }
}

// Null if merging would compute something twice.
PlanPtr merged(const Plan& upper, const Plan& lower) {
  plan::Project project = *upper.as<plan::Project>();
  const std::vector<ExprPtr>& definitions = lower.as<plan::Project>()->expressions;
  std::map<ColumnId, int> uses;
  for (const ExprPtr& expression : project.expressions) {
    count_uses(*expression, uses);
  }
  for (size_t i = 0; i < definitions.size(); ++i) {
    const bool is_free = definitions[i]->as<expr::Column>() || definitions[i]->as<expr::Literal>();
    if (!is_free && uses[lower.output[i].id] > 1) {
      return nullptr;
    }
  }
  for (ExprPtr& expression : project.expressions) {
    expression = inline_columns(expression, lower.output, definitions);
    if (expression == nullptr) {
      return nullptr;
    }
  }
  return make_plan(std::move(project), lower.children, upper.output);
}

// Lets an aggregation read past a projection that only picks and renames columns. A window that was selected
// first thus comes to be right below it, where rows are aggregated by panes.
PlanPtr past_renaming(const PlanPtr& aggregate) {
  const Plan& child = aggregate->child();
  const auto* project = child.as<plan::Project>();
  const auto is_column = [](const ExprPtr& expression) { return expression->as<expr::Column>() != nullptr; };
  if (project == nullptr || !child.child().as<plan::TimeWindow>() ||
      !std::ranges::all_of(project->expressions, is_column)) {
    return aggregate;
  }
  const auto restate = [&](const ExprPtr& each) {
    return inline_columns(each, child.output, project->expressions);
  };
  return make_plan(map_expressions(aggregate->node, restate), child.children, aggregate->output);
}

bool changes_nothing(const Plan& plan) {
  const auto is_same = [](const Attribute& one, const Attribute& other) {
    return one.id == other.id && one.field == other.field && one.watermark_delay == other.watermark_delay;
  };
  return std::ranges::equal(plan.output, plan.child().output, is_same);
}

}  // namespace

PlanPtr collapse_projects(const PlanPtr& plan) {
  std::vector<PlanPtr> children;
  std::ranges::transform(plan->children, std::back_inserter(children), collapse_projects);
  PlanPtr result = with_children(*plan, std::move(children));
  if (!result->as<plan::Project>()) {
    return result->as<plan::Aggregate>() ? past_renaming(result) : result;
  }
  if (PlanPtr one = result->child().as<plan::Project>() ? merged(*result, result->child()) : nullptr) {
    result = std::move(one);
  }
  return changes_nothing(*result) ? result->children[0] : result;
}

}  // namespace headrace::rules
