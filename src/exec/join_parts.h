#pragma once

#include <optional>
#include <vector>

#include "eval/evaluator.h"
#include "plan/plan.h"
#include "types/keys.h"

namespace headrace {

// What the hash join and the join of two streams have in common.

enum class Side { kLeft, kRight };

constexpr Side opposite(Side side) { return side == Side::kLeft ? Side::kRight : Side::kLeft; }

// Whether the join emits this side's rows that match nothing, padded with nulls.
bool preserves(JoinType type, Side side);

// One side's part of a join's equalities.
class JoinKeys {
 public:
  JoinKeys(const Plan& join, Side side);

  const KeyLayout& layout() const { return layout_; }
  // Encodes every row's key. Returns the rows that can match: those without a null under a plain equality.
  std::vector<uint32_t> encode(const Batch& batch, const EvalContext& context, KeyBatch& keys) const;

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
  static Batch pair(Side side, const Batch& rows, const Batch& others);
  // The pairs that meet the condition.
  std::vector<uint32_t> matches(const Batch& pairs, const EvalContext& context) const;
  // `rows` beside nulls.
  Batch pad(Side side, const Batch& rows) const;

 private:
  Schema left_;
  Schema right_;
  std::optional<Evaluator> condition_;
};

}  // namespace headrace
