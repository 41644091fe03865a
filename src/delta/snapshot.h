#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "delta/actions.h"
#include "formats/file_scan.h"

namespace headrace::delta {

// A table at one version: what replaying its log leaves.
class Snapshot {
 public:
  explicit Snapshot(std::string table_path) : table_path_(std::move(table_path)) {}

  // Takes in the next commit, or a part of the checkpoint of `version`.
  void apply(Version version, Actions actions);

  Version version() const { return version_; }
  bool exists() const { return version_ >= 0; }
  // These two throw if the log has none.
  const Protocol& protocol() const;
  const Metadata& metadata() const;

  // The live files, in the order in which the log added them.
  std::vector<AddFile> files() const;
  std::optional<int64_t> transaction_version(const std::string& app_id) const;

  void expire_tombstones(int64_t deleted_before);
  // All that a checkpoint must hold.
  Actions state() const;

 private:
  struct LiveFile {
    AddFile file;
    int64_t order;
  };

  std::string table_path_;
  Version version_ = -1;
  std::optional<Protocol> protocol_;
  std::optional<Metadata> metadata_;
  std::map<std::string, AppTransaction> transactions_;
  std::map<std::string, DomainMetadata> domains_;
  // Both by absolute path, since one file has several spellings as a URI.
  std::unordered_map<std::string, LiveFile> files_;
  std::unordered_map<std::string, RemoveFile> tombstones_;
  int64_t files_added_ = 0;
};

// The file as a scan takes it, with a value for each of the table's partition columns.
DataFile to_data_file(const AddFile& file, const std::string& table_path,
                      const std::vector<std::string>& partition_columns);

}  // namespace headrace::delta
