#include "exec/keyed_operators.h"

#include <algorithm>
#include <ranges>

#include "exec/grouping.h"
#include "exec/session_grouping.h"

namespace headrace {
namespace {

std::vector<RowTable> make_shards(const Sharding& sharding, const KeyLayout& keys, StateShape value) {
  std::vector<RowTable> shards;
  shards.reserve(sharding.count());
  for (size_t shard = 0; shard < sharding.count(); ++shard) shards.emplace_back(keys, value);
  return shards;
}

class AggregateOperator final : public Operator {
 public:
  AggregateOperator(const Plan& plan, size_t threads)
      : Operator("Hash" + describe(plan)), grouping_(plan, threads) {}

  void run(Execution& execution, const Emit& emit) override {
    std::vector<RowTable> shards =
        make_shards(grouping_.sharding(), grouping_.keys(), grouping_.aggregates().shape());
    if (grouping_.keys().types.empty()) {  // a global aggregate has its row even without input
      const KeyHash hash = grouping_.keys().hash("");
      shards[grouping_.sharding().shard_of(hash.slot)].upsert("", hash);
    }
    grouping_.consume(input(), execution,
                      [&](size_t shard, const KeyBatch& keys, RowIndices which, std::vector<Row>& rows) {
                        shards[shard].upsert(keys, which, rows);
                      });
    execution.for_each_split(shards.size(), [&](size_t shard, Lane lane) {
      const std::vector<Row> rows = shards[shard].rows();
      for_each_chunk(std::span(rows), [&](std::span<const Row> part) {
        if (execution.wants_more()) emit_next(emit, grouping_.results(shards[shard], part), lane);
      });
      shards[shard].release();
    });
  }

 private:
  Grouping grouping_;
};

class SessionAggregateOperator final : public Operator {
 public:
  SessionAggregateOperator(const Plan& plan, size_t threads)
      : Operator("Session" + describe(plan)), grouping_(plan, threads) {}

  void run(Execution& execution, const Emit& emit) override {
    auto index = make_shards(grouping_.sharding(), grouping_.index_keys(), SessionGrouping::kIndexShape);
    auto states = make_shards(grouping_.sharding(), grouping_.state_keys(), grouping_.aggregates().shape());
    grouping_.consume(input(), execution, {.tables = [&](size_t shard) {
                        return SessionGrouping::Tables{index[shard], states[shard]};
                      }});
    execution.for_each_split(index.size(), [&](size_t shard, Lane lane) {
      std::vector<SessionGrouping::Result> sessions;
      for (Row row : index[shard].rows()) {
        for (const auto& session : SessionGrouping::sessions_of(row))
          sessions.push_back({index[shard].key(row), session});
      }
      KeyBatch keys;
      for_each_chunk(std::span(sessions), [&](std::span<SessionGrouping::Result> part) {
        grouping_.encode_state_keys(part, keys);
        for (size_t i = 0; i < part.size(); ++i) part[i].state = states[shard].find(keys[i], keys.hash(i));
        emit_next(emit, grouping_.results(part), lane);
      });
    });
  }

 private:
  SessionGrouping grouping_;
};

class DeduplicateOperator final : public Operator {
 public:
  DeduplicateOperator(const Plan& plan, size_t threads)
      : Operator(describe(plan)), key_(plan), router_(threads) {}

  void run(Execution& execution, const Emit& emit) override {
    std::vector<RowTable> shards = make_shards(router_.sharding(), key_.layout, {});
    input().run(execution, [&](const Batch& batch, const Lane& lane) {
      KeyBatch keys;
      key_.encode(batch, keys);
      std::vector<uint32_t> all, firsts;
      std::vector<Row> rows;
      router_.route(keys, all_rows(batch.rows, all), lane.worker, [&](size_t shard, RowIndices which) {
        shards[shard].upsert(keys, which, rows);
        for (const auto& [position, row] : std::views::zip(which, rows)) {
          if (std::exchange(RowTable::flags(row), 1) == 0) firsts.push_back(position);
        }
      });
      std::ranges::sort(firsts);
      if (!firsts.empty()) emit(take(batch, firsts), lane);
    });
  }

 private:
  DeduplicationKey key_;
  ShardRouter router_;
};

}  // namespace

DeduplicationKey::DeduplicationKey(const Plan& plan) {
  const Attributes& input = plan.child().output;
  for (const ColumnId id : plan.as<plan::Deduplicate>()->keys) {
    positions.push_back(position_of(input, id));
    layout.types.push_back(input[positions.back()].field.type);
  }
}

void DeduplicationKey::encode(const Batch& batch, KeyBatch& keys) const {
  std::vector<ArrayPtr> columns;
  columns.reserve(positions.size());
  for (const size_t position : positions) columns.push_back(batch.columns[position]);
  keys.encode(layout, columns, batch.rows);
}

OperatorPtr make_aggregate(const Plan& plan, size_t threads) {
  return std::make_unique<AggregateOperator>(plan, threads);
}

OperatorPtr make_session_aggregate(const Plan& plan, size_t threads) {
  return std::make_unique<SessionAggregateOperator>(plan, threads);
}

OperatorPtr make_deduplicate(const Plan& plan, size_t threads) {
  return std::make_unique<DeduplicateOperator>(plan, threads);
}

}  // namespace headrace
