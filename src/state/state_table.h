#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "exec/shard_router.h"
#include "state/state_shard.h"

namespace headrace {

// One of an operator's tables. The query's own thread calls it while no shard is in use,
// except for shard() and add_to_counter().
class StateTable {
 public:
  StateTable(TableId id, KeyLayout keys, StateShape value, const Sharding& sharding, const ColdTier& cold);

  size_t shard_count() const { return shards_.size(); }
  StateShard& shard(size_t index) { return shards_[index]; }
  StateShard& shard_of(Slot slot) { return shards_[sharding_.shard_of(slot)]; }

  // Brings into memory the rows that expire at or before `cutoff`, all of which the caller then takes.
  void begin_eviction(int64_t cutoff);
  void load_all();

  int64_t rows() const;
  int64_t bytes() const;
  bool has_changes() const;
  bool has_cold_rows() const { return context_.cold_rows > 0; }

  // A number that is saved with the table's changes, for an operator whose rows hold several things each.
  int64_t counter() const { return counter_; }
  void add_to_counter(int64_t amount) { counter_ += amount; }

  // For StateStore.
  TableSummary summary() const { return {context_.id, rows(), counter_, evicted_through_}; }
  // Takes on the rows that the cold tier was recovered with.
  void restore(const TableSummary& summary);
  void release();

 private:
  void adopt(const Record& record);

  TableContext context_;
  Sharding sharding_;
  std::deque<StateShard> shards_;
  std::atomic<int64_t> counter_ = 0;
  std::optional<int64_t> evicted_through_;  // by this run
  int64_t loaded_through_ = INT64_MIN;      // no cold row expires at or before this
};

}  // namespace headrace
