#pragma once

#include <optional>
#include <string>

#include "common/clock.h"
#include "delta/log_listing.h"
#include "delta/snapshot.h"
#include "storage/storage.h"

namespace headrace::delta {

// A table's _delta_log folder, and the newest snapshot read from it. Not thread-safe.
class Log {
 public:
  // Reads nothing until update().
  Log(Storage& storage, std::string table_path);

  const std::string& table_path() const { return table_path_; }
  const Snapshot& snapshot() const { return snapshot_; }

  // Catches up with the table, reading only the new commits unless the folder has been cleaned or replaced.
  const Snapshot& update();
  // False if the folder has been cleaned or replaced past the snapshot. A free next version then means
  // nothing.
  bool is_anchored() const;

  Snapshot snapshot_at(Version version) const;

  // For a writer that must not grow with the table: after each checkpoint that it writes, the snapshot
  // forgets all files but these. If it has forgotten some of these already, they are read again now.
  void keep_files(KnownFiles kept);
  // For a reader that from now on needs only commits.
  void forget_files();

  // Nothing if there is no such commit, yet or any more.
  std::optional<Actions> read_commit(Version version) const;
  // The time that the commit states, if the table keeps such times; otherwise that of its file.
  Instant commit_time(Version version) const;
  // For each commit still there, raised where needed so that the times rise.
  std::map<Version, Instant> commit_times() const;

  // Makes these the next version, unless another writer has taken it. update() then reads that.
  [[nodiscard]] bool try_commit(const Actions& actions);
  // For a writer that skips its work because of a commit, whose own writer may have died before syncing it.
  void make_durable() const;
  // Writes a checkpoint if the table's interval asks for one and the last is at least `min_age` old.
  // Now and then it also removes expired commits. A failure is only logged: the commit stands.
  void checkpoint_if_due(Instant now, Millis min_age);

 private:
  // A checkpoint written here, which holds the files that snapshot_ has forgotten.
  struct OwnCheckpoint {
    FileInfo file;
    int64_t file_actions;
    Protocol protocol;
    Metadata metadata;
  };

  bool is_unchanged(const FileInfo& file) const;
  void recall_files();
  std::optional<Actions> read_actions(const std::string& path) const;
  void apply_checkpoint(Snapshot& snapshot, Version version, const std::string& path) const;
  Snapshot replay(const LogListing& listing, Version version) const;
  void reload();
  void load(const LogListing& listing);
  bool load_from_hint();
  void checkpoint(Instant now);
  void clean_up_if_due(Instant now);
  void remove_unused_sidecars(Instant expiry) const;

  Storage& storage_;
  std::string table_path_;
  std::string folder_;
  Snapshot snapshot_;
  KnownFiles kept_ = KnownFiles::kAll;
  std::optional<OwnCheckpoint> own_checkpoint_;
  // The last file that snapshot_ took in. While it is unchanged, the next commit can follow from it.
  std::optional<FileInfo> anchor_;
  std::optional<Instant> last_checkpoint_time_;  // or the table's beginning
  std::optional<Instant> last_clean_up_time_;
};

// The snapshot after log.update(). Throws unless there is a table that Headrace can read.
const Snapshot& update_readable(Log& log);

}  // namespace headrace::delta
