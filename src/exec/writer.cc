#include "exec/writer.h"

namespace headrace {

void OrderedBatches::add(const Batch& batch, const Lane& lane) {
  const std::scoped_lock lock(mutex_);
  by_split_[lane.split].push_back(batch);
}

std::vector<Batch> OrderedBatches::take() {
  const std::scoped_lock lock(mutex_);
  std::vector<Batch> all;
  for (auto& [split, batches] : by_split_) all.append_range(batches);
  by_split_.clear();
  return all;
}

}  // namespace headrace
