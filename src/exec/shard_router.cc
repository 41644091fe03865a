#include "exec/shard_router.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace headrace {

Sharding::Sharding(size_t threads)
    : shift_(std::countr_zero(kSlots / std::bit_ceil(std::clamp<size_t>(4 * threads, 8, 256)))) {}

ShardRouter::ShardRouter(size_t threads) : sharding_(threads), gates_(sharding_.count()), scratch_(threads) {}

void ShardRouter::route(const KeyBatch& keys, RowIndices which, size_t worker, const Visit& visit) {
  auto& [sorted, ends, busy] = scratch_[worker];
  const size_t shards = sharding_.count();
  ends.assign(shards, 0);
  for (const uint32_t row : which) ++ends[sharding_.shard_of(keys.hash(row).slot)];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), 0U);
  sorted.resize(which.size());
  for (const uint32_t row : which) sorted[ends[sharding_.shard_of(keys.hash(row).slot)]++] = row;

  const auto rows_of = [&](size_t shard) {
    const uint32_t first = shard == 0 ? 0 : ends[shard - 1];
    return RowIndices(sorted).subspan(first, ends[shard] - first);
  };
  // Workers start apart, and leave a shard that another one owns until the end.
  busy.clear();
  for (size_t step = 0; step < shards; ++step) {
    const size_t shard = (step + worker * shards / scratch_.size()) % shards;
    if (rows_of(shard).empty()) continue;
    if (const std::unique_lock lock(gates_[shard].mutex, std::try_to_lock); lock) {
      visit(shard, rows_of(shard));
    } else {
      busy.push_back(shard);
    }
  }
  for (const size_t shard : busy) {
    const std::scoped_lock lock(gates_[shard].mutex);
    visit(shard, rows_of(shard));
  }
}

}  // namespace headrace
