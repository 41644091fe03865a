#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "types/keys.h"

namespace headrace {

// Divides the slots into equal ranges: a few for each thread, whatever the number of partitions.
class Sharding {
 public:
  explicit Sharding(size_t threads);

  size_t count() const { return kSlots >> shift_; }
  size_t shard_of(Slot slot) const { return slot >> shift_; }
  SlotRange slots(size_t shard) const {
    return {static_cast<Slot>(shard << shift_), static_cast<Slot>(((shard + 1) << shift_) - 1)};
  }

 private:
  int shift_;
};

// The exchange between threads. Rows stay where they are: a worker sorts their positions by shard and
// visits each shard in turn, as its only owner. So a shard's tables need no locks of their own.
class ShardRouter {
 public:
  using Visit = std::function<void(size_t shard, RowIndices which)>;

  explicit ShardRouter(size_t threads);

  const Sharding& sharding() const { return sharding_; }
  // Visits each shard that some of `which` belong to, with those, in their order.
  void route(const KeyBatch& keys, RowIndices which, size_t worker, const Visit& visit);

 private:
  struct alignas(64) Gate {
    std::mutex mutex;
  };
  struct alignas(64) Scratch {
    std::vector<uint32_t> sorted;
    std::vector<uint32_t> ends;
    std::vector<size_t> busy;
  };

  Sharding sharding_;
  std::vector<Gate> gates_;
  std::vector<Scratch> scratch_;
};

}  // namespace headrace
