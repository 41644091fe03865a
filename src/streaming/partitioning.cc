#include "streaming/partitioning.h"

#include <algorithm>

#include <fmt/format.h>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "storage/path.h"

namespace headrace {
namespace {

constexpr std::string_view kStatePartitions = "spark.sql.streaming.stateStore.partitions";
constexpr std::string_view kShufflePartitions = "spark.sql.shuffle.partitions";

// Manifests are numbered from 0, and the newest counts.
std::string manifest_path(std::string_view checkpoint, int64_t number) {
  return fmt::format("{}/partitions/{}", checkpoint, number);
}

int64_t newest_manifest(Storage& storage, std::string_view checkpoint) {
  int64_t newest = -1;
  for (const std::string& name : storage.list_names(join_path(checkpoint, "partitions"))) {
    newest = std::max(newest, parse_integer(name).value_or(-1));
  }
  return newest;
}

}  // namespace

std::optional<int64_t> stored_partition_count(const CheckpointReader& checkpoint) {
  Storage& storage = checkpoint.storage();
  const int64_t newest = newest_manifest(storage, checkpoint.path());
  if (newest < 0) return std::nullopt;
  const std::string path = manifest_path(checkpoint.path(), newest);
  return unseal(storage.read(path).value_or(""), path).at("partitions").get<int64_t>();
}

Partitioning::Partitioning(const Checkpoint& checkpoint, const Settings& settings) : checkpoint_(checkpoint) {
  if (settings.is_set(kStatePartitions)) configured_ = settings.integer(kStatePartitions);
  const int64_t shuffle = std::min<int64_t>(settings.integer(kShufflePartitions), kSlots);
  if (const std::optional<int64_t> stored = stored_partition_count(checkpoint)) {
    stored_ = *stored;
    if (!configured_ && settings.is_set(kShufflePartitions) && shuffle != stored_) {
      log(LogLevel::kWarning,
          fmt::format(
              "The checkpoint {} has {} state partitions, so {}={} is ignored. To repartition it, set {}.",
              checkpoint.path(), stored_, kShufflePartitions, shuffle, kStatePartitions));
    }
  } else {
    store(configured_.value_or(shuffle));
  }
  current_ = stored_;
}

void Partitioning::request(int64_t count) {
  if (count < 1 || count > int64_t{kSlots}) {
    throw Error(ErrorKind::kIllegalArgument, "HEADRACE_INVALID_PARTITION_COUNT",
                fmt::format("A stream can have from 1 to {} state partitions, not {}.", kSlots, count));
  }
  const std::scoped_lock lock(mutex_);
  store(count);
  configured_.reset();
}

std::optional<Micros> Partitioning::advance() {
  const std::scoped_lock lock(mutex_);
  if (configured_) store(*configured_);
  configured_.reset();
  if (std::exchange(current_, stored_) == stored_) return std::nullopt;
  return store_time_;
}

int64_t Partitioning::count() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void Partitioning::store(int64_t count) {
  if (count == stored_) return;
  const Stopwatch stopwatch;
  Storage& storage = checkpoint_.storage();
  checkpoint_.check_still_owned();
  const int64_t previous = newest_manifest(storage, checkpoint_.path());
  checkpoint_.write_entry(manifest_path(checkpoint_.path(), previous + 1), seal({{"partitions", count}}));
  stored_ = count;
  if (previous >= 0) storage.remove(manifest_path(checkpoint_.path(), previous));
  store_time_ = stopwatch.elapsed();
}

}  // namespace headrace
