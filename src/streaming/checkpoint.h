#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "state/state_folder.h"
#include "streaming/source.h"

namespace headrace {

// Where an offset entry's settings have the number of state partitions, as in Spark.
inline constexpr const char* kLoggedPartitions = "spark.sql.shuffle.partitions";

// offsets/N: all that decides the result of batch N.
struct OffsetEntry {
  Instant watermark;
  Instant time;
  std::map<std::string, std::string> settings;  // those that a replay must keep
  std::vector<std::optional<Offset>> ends;      // by source id

  int64_t partitions() const;
};

// commits/N: batch N is final.
struct CommitEntry {
  Instant next_watermark;
  std::optional<StateVersion> state;
  // The run meant to follow it with a batch without data. If it did not get to, the next run does.
  bool owes_batch = false;
};

// Reads a query's checkpoint folder, which docs/checkpoints.md describes. Thread-safe.
class CheckpointReader {
 public:
  CheckpointReader(Storage& storage, std::string path) : storage_(storage), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  Storage& storage() const { return storage_; }
  std::string layout_path() const;
  std::string source_folder(size_t source_id) const;
  StateFolder state_folder() const;

  std::string read_query_id() const;
  std::optional<BatchId> first_planned() const;
  std::optional<BatchId> last_planned() const;
  std::vector<BatchId> committed_batches() const;
  OffsetEntry read_offsets(BatchId batch) const;
  // Nothing if the batch has not committed.
  std::optional<CommitEntry> find_commit(BatchId batch) const;
  CommitEntry read_commit(BatchId batch) const;

 protected:
  std::string entry_path(std::string_view log, int64_t number) const;
  std::vector<int64_t> numbers_in(std::string_view log) const;

  Storage& storage_;
  std::string path_;
};

// A checkpoint claimed for one run. Thread-safe.
class Checkpoint : public CheckpointReader {
 public:
  // Takes the lock and the next epoch. Throws if a running query has it, or if Spark wrote it.
  Checkpoint(Storage& storage, std::string path);

  const std::string& query_id() const { return query_id_; }
  Epoch epoch() const { return epoch_; }

  // Throws if a later run has claimed the checkpoint, as one on another machine could.
  void check_still_owned() const;

  // Each of these throws if the entry exists.
  void write_entry(const std::string& path, std::string_view text) const;
  void write_offsets(BatchId batch, const OffsetEntry& entry) const;
  void write_commit(BatchId batch, const CommitEntry& entry) const;

  // Removes the entries before a committed batch, and the state files that only they need.
  void discard_before(BatchId batch) const;

 private:
  void refuse_foreign() const;
  void claim_epoch();

  std::unique_ptr<StorageLock> lock_;
  Epoch epoch_;
  std::string query_id_;
};

}  // namespace headrace
