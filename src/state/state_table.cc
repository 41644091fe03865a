#include "state/state_table.h"

#include <algorithm>

#include "exec/operator.h"

namespace headrace {

StateTable::StateTable(TableId id, KeyLayout keys, StateShape value, const Sharding& sharding,
                       const ColdTier& cold)
    : context_{id, std::move(keys), value, cold}, sharding_(sharding) {
  for (size_t shard = 0; shard < sharding.count(); ++shard) shards_.emplace_back(context_);
}

void StateTable::adopt(const Record& record) { shard_of(slot_of(record.key)).adopt(record); }

void StateTable::begin_eviction(int64_t cutoff) {
  evicted_through_ = cutoff;
  if (context_.cold_rows == 0 || cutoff <= loaded_through_) return;
  const std::vector<std::string> keys = context_.cold.expiring(context_.id, loaded_through_, cutoff);
  for_each_chunk(std::span(keys), [this](std::span<const std::string> part) {
    context_.cold.get(part, [this](const Record& record) { adopt(record); });
  });
  loaded_through_ = cutoff;
}

void StateTable::load_all() {
  if (context_.cold_rows > 0) {
    context_.cold.scan({}, [this](const Record& record) {
      if (table_of(record.key) == context_.id) adopt(record);
    });
  }
  if (context_.cold_rows != 0)
    throw internal_error("The state store holds another number of rows than it recorded.");
}

int64_t StateTable::rows() const {
  int64_t total = context_.cold_rows;
  for (const StateShard& shard : shards_) total += shard.resident_rows();
  return total;
}

int64_t StateTable::bytes() const {
  int64_t total = 0;
  for (const StateShard& shard : shards_) total += shard.bytes();
  return total;
}

bool StateTable::has_changes() const { return std::ranges::any_of(shards_, &StateShard::change_count); }

void StateTable::restore(const TableSummary& summary) {
  context_.cold_rows = summary.rows;
  counter_ = summary.counter;
}

void StateTable::release() {
  for (StateShard& shard : shards_) shard.release();
  loaded_through_ = evicted_through_.value_or(INT64_MIN);
}

}  // namespace headrace
