#include "state/expiry_index.h"

#include <algorithm>
#include <ranges>

#include "state/record.h"

namespace headrace {

void ExpiryIndex::add(Row row, int64_t expiry, int64_t previous) {
  const int64_t key = bucket_of(expiry);
  auto& [recent_key, bucket] = recent_[static_cast<size_t>(key) % recent_.size()];
  if (bucket == nullptr || recent_key != key) {
    bucket = &buckets_.try_emplace(key, Bucket{kNever}).first->second;
    recent_key = key;
  }
  bucket->earliest = std::min(bucket->earliest, expiry);
  if (previous != kNever && bucket_of(previous) == key) return;
  bucket->rows.push_back(row);
  ++entries_;
}

std::vector<Row> ExpiryIndex::take_through(int64_t cutoff, const ExpiryOf& expiry_of) {
  std::vector<Row> expired;
  for (auto entry = buckets_.begin(); entry != buckets_.end() && entry->first <= bucket_of(cutoff);) {
    auto& [key, bucket] = *entry;
    if (bucket.earliest > cutoff) break;  // only the last bucket in reach can start after the cutoff
    bucket.earliest = kNever;
    for (Row row : bucket.rows | std::views::take(kBatchRows)) __builtin_prefetch(row - 1);  // its header
    entries_ -= static_cast<int64_t>(std::erase_if(bucket.rows, [&](Row row) {
      const int64_t expiry = expiry_of(row);
      if (expiry == kNever || bucket_of(expiry) != key) return true;
      if (expiry <= cutoff) {
        expired.push_back(row);
        return true;
      }
      bucket.earliest = std::min(bucket.earliest, expiry);
      return false;
    }));
    if (bucket.rows.empty()) {
      recent_[static_cast<size_t>(key) % recent_.size()] = {};
      entry = buckets_.erase(entry);
    } else {
      ++entry;
    }
  }
  return expired;
}

void ExpiryIndex::clear() { *this = {}; }

}  // namespace headrace
