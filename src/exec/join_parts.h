#pragma once

#include <optional>
#include <vector>

#include "eval/evaluator.h"
#include "plan/join.h"
#include "types/keys.h"

namespace headrace {

// What the hash join and the join of two streams have in common.

constexpr JoinSide opposite(JoinSide side) {
  return side == JoinSide::kLeft ? JoinSide::kRight : JoinSide::kLeft;
}

// Whether the join emits this side's rows that match nothing, padded with nulls.
inline bool preserves(JoinType type, JoinSide side) { return pads_with_nulls(type, opposite(side)); }

// One side's part of a join's equalities.
class JoinKeys {
 public:
  JoinKeys(const Plan& join, JoinSide side);

  const KeyLayout& layout() const { return layout_; }
  // Encodes every row's key. Returns the rows that can match: those without a null under a plain equality.
  // With `suffix`, each key has that value as a suffix column.
  std::vector<uint32_t> encode(const Batch& batch, const EvalContext& context, KeyBatch& keys,
                               std::optional<int64_t> suffix = std::nullopt) const;

 private:
  KeyLayout layout_;
  std::vector<bool> null_safe_;
  std::optional<Evaluator> evaluator_;
};

// Puts the two sides' rows together.
class JoinRows {
 public:
  JoinRows(const Plan& join, const ExprPtr& condition);

  bool has_condition() const { return condition_.has_value(); }
  // Row i of `rows`, from `side`, beside row i of `others`.
  static Batch pair(JoinSide side, const Batch& rows, const Batch& others);
  // The pairs that meet the condition.
  std::vector<uint32_t> matches(const Batch& pairs, const EvalContext& context) const;
  // `rows` beside nulls.
  Batch pad(JoinSide side, const Batch& rows) const;

 private:
  Schema left_;
  Schema right_;
  std::optional<Evaluator> condition_;
};

}  // namespace headrace
