#include <algorithm>
#include <array>

#include "streaming/operators/operators.h"

namespace headrace {
namespace {

// A limit over all batches. Its state is the count so far: one row, or none while that is zero.
class StreamingLimit final : public StatefulOperator {
 public:
  explicit StreamingLimit(const Plan& plan)
      : StatefulOperator("Streaming" + describe(plan)),
        limit_(plan.as<plan::Limit>()->count.value_or(INT64_MAX)) {
    if (plan.as<plan::Limit>()->offset != 0) throw unsupported("An offset on a stream");
  }

  OperatorLayout layout() const override { return {"globalLimit", {}, {"bigint"}}; }
  std::vector<TableSpec> table_specs() const override { return {{{}, {.fixed_bytes = sizeof(int64_t)}}}; }
  bool follows_watermark() const override { return false; }
  std::optional<std::string> growth_cure() const override { return std::nullopt; }

 private:
  void update(Execution& execution, const Emit& emit) override {
    KeyBatch key;
    key.encode({}, {}, 1);
    std::vector<Row> rows;
    StateShard& shard = table().shard_of(key.hash(0).slot);
    shard.find(key, std::array{0U}, rows);
    const int64_t given_before = rows[0] != nullptr ? load<int64_t>(rows[0]) : 0;
    int64_t given = given_before;

    // The input is read to its end, since its watermarks and state must not depend on the limit.
    const bool satisfied = false;
    execution.in_order_until(satisfied, [&] {
      input().run(execution, [&](const Batch& batch, const Lane& lane) {
        const int64_t count = std::min(limit_ - given, batch.rows);
        if (count <= 0) return;
        given += count;
        emit(slice(batch, 0, count), lane);
      });
    });
    if (given == given_before) return;
    rows_updated_ = 1;
    shard.upsert(key, std::array{0U}, rows);
    store(rows[0], given);
  }

  void expire(Execution&, const Emit&) override {}

  int64_t limit_;
};

}  // namespace

StatefulOperatorPtr make_streaming_limit(const Plan& plan) { return std::make_unique<StreamingLimit>(plan); }

}  // namespace headrace
