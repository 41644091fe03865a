#include "connectors/kafka/fetcher.h"

#include <algorithm>
#include <mutex>

#include "connectors/kafka/partition_cursor.h"

namespace headrace::kafka {
namespace {

// For all partitions together. The client adds some 400 bytes to each message.
constexpr int64_t kPrefetchedBytes = int64_t{64} << 20;
constexpr int64_t kPrefetchedMessages = 200'000;

Properties fetch_properties(Properties properties, int64_t partitions) {
  const int64_t bytes = std::max<int64_t>(kPrefetchedBytes / partitions, 64 << 10);
  properties.insert({
      {"auto.offset.reset", "error"},
      {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"},
      {"enable.partition.eof", "true"},
      // A connection has one fetch at a time, so one that waits on idle partitions holds up the others.
      {"fetch.wait.max.ms", "10"},
      {"fetch.queue.backoff.ms", "2"},
      {"fetch.error.backoff.ms", "100"},
      {"fetch.max.bytes", "52428800"},  // or the limit of one queue would cap it
      // A broker sends a batch of any size whole. This also limits what one in zstd may unpack to.
      {"receive.message.max.bytes", std::to_string(INT32_MAX)},
      {"max.partition.fetch.bytes", std::to_string(std::min<int64_t>(bytes / 4, 1 << 20))},
      {"queued.max.messages.kbytes", std::to_string(bytes >> 10)},
      {"queued.min.messages",
       std::to_string(std::clamp<int64_t>(kPrefetchedMessages / partitions, 500, 50'000))},
  });
  return properties;
}

}  // namespace

// A query that scans its stream twice has two splits for one cursor.
struct Fetcher::Slot {
  Slot(const Partition& partition, Client& client, Cluster& cluster) : cursor(partition, client, cluster) {}

  std::mutex mutex;
  PartitionCursor cursor;
};

Fetcher::Fetcher(std::shared_ptr<Cluster> cluster, size_t partitions)
    : cluster_(std::move(cluster)),
      partitions_(std::max<size_t>(partitions, 1)),
      client_(Role::kConsumer,
              fetch_properties(cluster_->options().client, static_cast<int64_t>(partitions_))) {
  client_.note_success();  // the cluster's client has proved the same credentials
}

Fetcher::~Fetcher() = default;

Fetcher::Slot& Fetcher::slot(const Partition& partition, int64_t first_offset) {
  if (const auto found = slots_.find(partition); found != slots_.end()) return *found->second;
  auto added = std::make_unique<Slot>(partition, client_, *cluster_);
  added->cursor.move_to(first_offset);
  return *slots_.emplace(partition, std::move(added)).first->second;
}

void Fetcher::prefetch(const Positions& from) {
  for (const auto& [partition, offset] : from) slot(partition, offset);
}

void Fetcher::raise_to_seen(Positions& ends) const {
  for (auto& [partition, end] : ends) {
    const auto found = slots_.find(partition);
    if (found != slots_.end()) end = std::max(end, found->second->cursor.last_seen_end());
  }
}

std::vector<Split> Fetcher::splits(const Positions& from, const Positions& to, const ScanRequest& request) {
  client_.poll();
  std::vector<Split> splits;
  for (const auto& [partition, end] : to) {
    const auto first = from.find(partition);
    if (first == from.end() || first->second >= end) continue;
    splits.emplace_back([self = shared_from_this(), &shared = slot(partition, first->second),
                         begin = first->second, end, columns = request.columns]() -> BatchReader {
      std::unique_lock lock(shared.mutex);
      shared.cursor.move_to(begin);
      // The split outlives its reader.
      return [lock = std::move(lock), &shared, end, &columns] { return shared.cursor.read(end, columns); };
    });
  }
  return splits;
}

}  // namespace headrace::kafka
