#pragma once

#include "exec/operator.h"
#include "plan/plan.h"
#include "types/keys.h"

namespace headrace {

// The batch forms of the operators that a stream would keep state for.

// Its input is Grouping::input_of(plan).
OperatorPtr make_aggregate(const Plan& plan, size_t threads);
OperatorPtr make_session_aggregate(const Plan& plan, size_t threads);
OperatorPtr make_deduplicate(const Plan& plan, size_t threads);

// The key columns of a Deduplicate, by position in its input.
struct DeduplicationKey {
  explicit DeduplicationKey(const Plan& plan);
  void encode(const Batch& batch, KeyBatch& keys) const;

  KeyLayout layout;
  std::vector<size_t> positions;
};

}  // namespace headrace
