#include "exec/join_parts.h"

#include <numeric>

#include <arrow/array.h>

#include "exec/windows.h"

namespace headrace {

JoinKeys::JoinKeys(const Plan& join, JoinSide side) {
  std::vector<ExprPtr> keys;
  for (const plan::Join::Equality& equality : join.as<plan::Join>()->equalities) {
    keys.push_back(side == JoinSide::kLeft ? equality.left : equality.right);
    layout_.types.push_back(equality.left->type);
    null_safe_.push_back(equality.null_safe);
  }
  evaluator_.emplace(keys, join.children[std::to_underlying(side)]->output);
}

std::vector<uint32_t> JoinKeys::encode(const Batch& batch, const EvalContext& context, KeyBatch& keys,
                                       std::optional<int64_t> suffix) const {
  Batch values = evaluator_->evaluate(batch, context);
  KeyLayout layout{layout_.types, suffix.has_value()};
  if (suffix) {
    layout.types.emplace_back(TypeId::kTimestamp);
    values.columns.push_back(make_times(std::vector(batch.rows, *suffix)));
  }
  keys.encode(layout, values.columns, batch.rows);
  std::vector<uint32_t> rows(batch.rows);
  std::ranges::iota(rows, 0U);
  for (size_t k = 0; k < null_safe_.size(); ++k) {
    const arrow::Array& key = *values.columns[k];
    if (!null_safe_[k] && key.null_count() > 0)
      std::erase_if(rows, [&](uint32_t row) { return key.IsNull(row); });
  }
  return rows;
}

JoinRows::JoinRows(const Plan& join, const ExprPtr& condition)
    : left_(schema_of(join.children[0]->output)), right_(schema_of(join.children[1]->output)) {
  if (!condition) return;
  Attributes both = join.children[0]->output;
  both.append_range(join.children[1]->output);
  condition_.emplace(std::vector{condition}, both);
}

Batch JoinRows::pair(JoinSide side, const Batch& rows, const Batch& others) {
  Batch both = side == JoinSide::kLeft ? rows : others;
  both.columns.append_range(side == JoinSide::kLeft ? others.columns : rows.columns);
  return both;
}

std::vector<uint32_t> JoinRows::matches(const Batch& pairs, const EvalContext& context) const {
  if (condition_) return true_rows(*condition_->evaluate(pairs, context).columns[0]);
  std::vector<uint32_t> all(pairs.rows);
  std::ranges::iota(all, 0U);
  return all;
}

Batch JoinRows::pad(JoinSide side, const Batch& rows) const {
  Batch nulls{.rows = rows.rows};
  for (const Field& field : side == JoinSide::kLeft ? right_ : left_) {
    nulls.columns.push_back(null_array(field.type, rows.rows));
  }
  return pair(side, rows, nulls);
}

}  // namespace headrace
