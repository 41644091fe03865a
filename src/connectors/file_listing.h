#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/options.h"
#include "connectors/file_log.h"
#include "formats/file_scan.h"
#include "storage/folder_watcher.h"

namespace headrace {

// Finds the data files under the paths that a user gave: files, folders or glob patterns. It enters partition
// folders and skips hidden names; where a file sink has kept a log, it trusts the log. Not thread-safe.
class FileListing {
 public:
  // Reads the options pathGlobFilter, recursiveFileLookup, basePath, modifiedBefore and modifiedAfter.
  FileListing(Storage& storage, std::vector<std::string> paths, const Options& options,
              const Settings& settings);

  // Throws PATH_NOT_FOUND for a path that matches nothing.
  void check_paths() const;

  // `latest` bounds the file's time, as far as that costs nothing to tell: on a disk it is its folder's.
  using IsKnown = std::function<bool(const std::string& path, Instant latest)>;
  // The files for which `is_known` is false. A known file costs no call to the storage, and a sink's log is
  // read on from where the last call left it. With a watcher, every file that is given must then be known.
  std::vector<FileInfo> find_new(const IsKnown& is_known, FolderWatcher* watcher = nullptr);
  bool follows_sink_log() const;
  // The files that are not empty.
  std::vector<DataFile> find_all() const;

  PartitionValues partition_of(const std::string& path) const;
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  struct Search;
  struct Match {
    std::string path;
    Instant latest = Instant::max();  // as for IsKnown
  };

  std::vector<Match> expand(const std::string& pattern, FolderWatcher* watcher = nullptr) const;
  std::vector<Match> children_of(const std::string& folder, FolderWatcher* watcher) const;
  std::vector<std::string> names_in(const std::string& folder, FolderWatcher* watcher) const;
  void visit(const FileInfo& entry, Search& search) const;
  void visit_child(const FileInfo& child, Search& search) const;
  bool search_in_one_listing(Search& search) const;
  bool passes_filter(const FileInfo& file) const;

  Storage& storage_;
  std::vector<std::string> paths_;
  std::optional<std::string> name_filter_;
  std::optional<std::string> base_path_;
  bool is_recursive_;
  std::optional<Instant> modified_before_;
  std::optional<Instant> modified_after_;
  int64_t next_sink_batch_ = 0;
};

// A shell's glob, with {a,b} for alternatives.
bool matches_glob(const std::string& pattern, const std::string& name);

// A table's columns: those of `content` that are not partition columns, then the partition columns.
// These take their types from `content` if it is the user's and has them, and otherwise from their values.
Schema with_partition_columns(const Schema& content, bool is_users, const std::vector<DataFile>& files,
                              const Settings& settings);

}  // namespace headrace
