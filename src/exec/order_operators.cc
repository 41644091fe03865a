#include "exec/order_operators.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include <arrow/array.h>

#include "eval/evaluator.h"
#include "types/ordering.h"

namespace headrace {
namespace {

class SortOperator final : public Operator {
 public:
  SortOperator(const Plan& plan, std::optional<int64_t> keep)
      : Operator(describe(plan)),
        keys_(plan.as<plan::Sort>()->keys),
        evaluator_(std::vector(std::from_range, keys_ | std::views::transform(&SortKey::value)),
                   plan.child().output),
        schema_(schema_of(plan.output)),
        keep_(keep.value_or(INT64_MAX)) {
    for (const SortKey& key : keys_) schema_.push_back({"key", key.value->type});
  }

  void run(Execution& execution, const Emit& emit) override {
    OrderedBatches batches;
    execution.in_full([&] {
      input().run(execution, [&](const Batch& batch, const Lane& lane) {
        Batch keyed = batch;
        keyed.columns.append_range(evaluator_.evaluate(batch, execution.context(lane)).columns);
        batches.add(keep_ < batch.rows ? take(keyed, order_of(keyed)) : keyed, lane);
      });
    });
    Batch all = concatenate(schema_, batches.take());
    const std::vector<uint32_t> order = order_of(all);
    all.columns.resize(schema_.size() - keys_.size());
    execution.for_each_split(1, [&](size_t, Lane lane) {
      for_each_chunk(RowIndices(order), [&](RowIndices part) {
        if (execution.wants_more()) emit_next(emit, take(all, part), lane);
      });
    });
  }

 private:
  // The leading rows, in order, of a batch whose last columns are its keys.
  std::vector<uint32_t> order_of(const Batch& keyed) const {
    const auto columns = std::span(keyed.columns).last(keys_.size());
    std::vector<Comparator> comparators;
    for (const ArrayPtr& column : columns) comparators.push_back(make_comparator(column, column));
    const auto precedes = [&](uint32_t left, uint32_t right) {
      for (size_t k = 0; k < keys_.size(); ++k) {
        const int order = comparators[k](left, right);
        if (order == 0) continue;
        const bool has_null = columns[k]->IsNull(left) || columns[k]->IsNull(right);
        return (order < 0) == (has_null ? keys_[k].nulls_first : keys_[k].ascending);
      }
      return left < right;
    };
    std::vector<uint32_t> order(keyed.rows);
    std::ranges::iota(order, 0U);
    if (keep_ < keyed.rows) {
      std::ranges::partial_sort(order, order.begin() + keep_, precedes);
      order.resize(keep_);
    } else {
      std::ranges::sort(order, precedes);
    }
    return order;
  }

  std::vector<SortKey> keys_;
  Evaluator evaluator_;
  Schema schema_;  // the rows, then their keys
  int64_t keep_;
};

class LimitOperator final : public Operator {
 public:
  LimitOperator(const Plan& plan, bool stops_early)
      : Operator(describe(plan)), limit_(*plan.as<plan::Limit>()), stops_early_(stops_early) {}

  void run(Execution& execution, const Emit& emit) override {
    int64_t to_skip = limit_.offset, to_give = limit_.count.value_or(INT64_MAX);
    bool satisfied = stops_early_ && to_give == 0;
    execution.in_order_until(satisfied, [&] {
      input().run(execution, [&](const Batch& batch, const Lane& lane) {
        const int64_t skipped = std::min(to_skip, batch.rows),
                      given = std::min(to_give, batch.rows - skipped);
        to_skip -= skipped;
        to_give -= given;
        satisfied = stops_early_ && to_give == 0;
        if (given > 0) emit(slice(batch, skipped, given), lane);
      });
    });
  }

 private:
  plan::Limit limit_;
  bool stops_early_;
};

}  // namespace

OperatorPtr make_sort(const Plan& plan, std::optional<int64_t> keep) {
  return std::make_unique<SortOperator>(plan, keep);
}

OperatorPtr make_limit(const Plan& plan, bool stops_early) {
  return std::make_unique<LimitOperator>(plan, stops_early);
}

}  // namespace headrace
