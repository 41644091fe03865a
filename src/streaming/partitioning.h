#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "common/settings.h"
#include "streaming/checkpoint.h"

namespace headrace {

// Partitions divide the slots into equal ranges.
inline int64_t partition_of(Slot slot, int64_t partitions) {
  return int64_t{slot} * partitions / int64_t{kSlots};
}

// The count that a checkpoint's newest partition manifest gives, if it has one.
std::optional<int64_t> stored_partition_count(const CheckpointReader& checkpoint);

// How many partitions a query's state has. A change is one small file, which a crash leaves whole or absent:
// state files are laid out by slot and know nothing of the count. Thread-safe.
class Partitioning {
 public:
  // A new checkpoint takes its count from the settings. Afterwards only stateStore.partitions changes it.
  Partitioning(const Checkpoint& checkpoint, const Settings& settings);

  // Stores a new count for the next advance(). Throws if it is out of range.
  void request(int64_t count);
  // Between batches: moves to the count last asked for. Returns the time that took, if it is another.
  std::optional<Micros> advance();
  int64_t count() const;

 private:
  void store(int64_t count);

  const Checkpoint& checkpoint_;
  mutable std::mutex mutex_;  // guards what follows
  int64_t current_ = 0;
  int64_t stored_ = 0;
  std::optional<int64_t> configured_;  // by the setting, until the first advance()
  Micros store_time_{0};
};

}  // namespace headrace
