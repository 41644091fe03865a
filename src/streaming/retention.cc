#include "streaming/retention.h"

#include <algorithm>

namespace headrace {

std::optional<BatchId> Retention::committed(BatchId batch, Instant now) {
  young_.push_back(now);
  while (!young_.empty() && now - young_.front() >= age_) young_.pop_front();
  // A restart in the middle of a batch reads the entries of the one before it.
  const int64_t kept = std::max({batches_, static_cast<int64_t>(young_.size()), int64_t{2}});
  const BatchId oldest{batch.value + 1 - kept};
  if (oldest.value - oldest_.value <= kept / 10) return std::nullopt;
  return oldest_ = oldest;
}

}  // namespace headrace
