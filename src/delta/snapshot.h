#pragma once

#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <unordered_map>
#include <vector>

#include "delta/actions.h"

namespace headrace::delta {

// Which of a table's files a snapshot knows, from the least to the most.
enum class KnownFiles {
  kRecent,  // those added or removed since it last forgot some
  kLive,    // also every live one
  kAll,     // also every tombstone
};

// A table at one version: what replaying its log leaves.
class Snapshot {
  struct LiveFile {
    AddFile file;
    int64_t order;
  };

 public:
  explicit Snapshot(std::string table_path) : table_path_(std::move(table_path)) {}

  // Takes in the next commit, or a part of the checkpoint of `version`.
  void apply(Version version, Actions actions);

  const std::string& table_path() const { return table_path_; }
  Version version() const { return version_; }
  bool exists() const { return version_ >= 0; }
  // These two throw if the log has none.
  const Protocol& protocol() const;
  const Metadata& metadata() const;
  std::optional<int64_t> transaction_version(const std::string& app_id) const;
  void expire_transactions(int64_t updated_through);

  KnownFiles known_files() const { return known_; }
  void forget_all_but(KnownFiles kept);

  // The next five throw if it has forgotten files that they need.

  // The live files, in the order in which the log added them.
  std::vector<AddFile> files() const;
  // The same without copies, in no order.
  auto live_files() const {
    require(KnownFiles::kLive);
    return files_ | std::views::values | std::views::transform(&LiveFile::file);
  }
  auto tombstones() const {
    require(KnownFiles::kAll);
    return std::views::values(tombstones_);
  }
  bool has_file(const AddFile& file) const;
  // All that a checkpoint must hold, which leaves out the tombstones from before that time.
  Actions state(int64_t deleted_before) const;

  // Whether it knows that file, live or removed.
  bool knows(const std::string& uri, const std::optional<DeletionVector>& vector) const;
  // As state(), without the files that it has forgotten.
  Actions known_state(int64_t deleted_before) const;

 private:
  using Files = std::unordered_map<std::string, LiveFile>;
  using Tombstones = std::unordered_map<std::string, RemoveFile>;

  void require(KnownFiles needed) const;
  std::vector<AddFile> files_in_order() const;
  // One file has several spellings as a URI, and counts as another with another deletion vector.
  std::string key_of(const std::string& uri, const std::optional<DeletionVector>& vector) const;

  std::string table_path_;
  Version version_ = -1;
  std::optional<Protocol> protocol_;
  std::optional<Metadata> metadata_;
  std::map<std::string, AppTransaction> transactions_;
  std::map<std::string, DomainMetadata> domains_;
  KnownFiles known_ = KnownFiles::kAll;
  Files files_;
  Tombstones tombstones_;
  int64_t files_added_ = 0;
};

// The path that a URI in the table's log stands for.
std::string resolve(const std::string& table_path, const std::string& uri);

}  // namespace headrace::delta
