#include "plan/join.h"

#include <algorithm>

namespace headrace {
namespace {

bool belongs_to(const Expr& expression, const Plan& side) {
  return !reads_only(expression, {}) && reads_only(expression, side.output);
}

std::optional<plan::Join::Equality> as_equality(const Expr& condition, const Plan& left, const Plan& right) {
  const auto* call = condition.as<expr::Call>();
  if (call == nullptr || (call->name != "==" && call->name != "<=>")) {
    return std::nullopt;
  }
  plan::Join::Equality equality{condition.children[0], condition.children[1], call->name == "<=>"};
  if (belongs_to(*equality.left, right)) {
    std::swap(equality.left, equality.right);
  }
  const bool is_key = belongs_to(*equality.left, left) && belongs_to(*equality.right, right) &&
                      equality.left->type.same_as(equality.right->type);
  return is_key ? std::optional(equality) : std::nullopt;
}

void append_columns(const Plan& side, bool is_padded, Attributes& output) {
  for (const Attribute& column : side.output) {
    output.emplace_back(column).field.nullable = column.field.nullable || is_padded;
  }
}

}  // namespace

bool keeps_right_columns(JoinType type) { return type != JoinType::kLeftSemi && type != JoinType::kLeftAnti; }

bool pads_with_nulls(JoinType type, JoinSide side) {
  return type == JoinType::kFullOuter ||
         type == (side == JoinSide::kLeft ? JoinType::kRightOuter : JoinType::kLeftOuter);
}

bool reads_only(const Expr& expression, const Attributes& columns) {
  return !contains(expression, [&](const Expr& part) {
    const auto* column = part.as<expr::Column>();
    return column != nullptr && !std::ranges::contains(columns, column->id, &Attribute::id);
  });
}

PlanPtr make_join(JoinType type, std::span<const ExprPtr> conditions, PlanPtr left, PlanPtr right) {
  plan::Join join{.type = type};
  std::vector<ExprPtr> rest;
  for (const ExprPtr& condition : conditions) {
    if (auto equality = as_equality(*condition, *left, *right)) {
      join.equalities.push_back(std::move(*equality));
    } else {
      rest.push_back(condition);
    }
  }
  join.condition = conjunction(rest);
  Attributes output;
  append_columns(*left, pads_with_nulls(type, JoinSide::kLeft), output);
  if (keeps_right_columns(type)) {
    append_columns(*right, pads_with_nulls(type, JoinSide::kRight), output);
  }
  return make_plan(std::move(join), {std::move(left), std::move(right)}, std::move(output));
}

}  // namespace headrace
