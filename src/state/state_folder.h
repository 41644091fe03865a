#pragma once

#include <optional>
#include <string>
#include <vector>

#include "state/state_version.h"
#include "storage/storage.h"

namespace headrace {

// The names in a checkpoint's state folder, and which of its files a version needs.
class StateFolder {
 public:
  // A version is a snapshot, or nothing, and the changelogs after it.
  struct Lineage {
    std::optional<StateVersion> snapshot;
    std::vector<StateVersion> changelogs;  // oldest first
  };

  StateFolder(Storage& storage, std::string path) : storage_(storage), path_(std::move(path)) {}

  Storage& storage() const { return storage_; }
  std::string changelog_path(StateVersion version) const;
  std::string snapshot_path(StateVersion version) const;
  std::string files_folder() const;

  // Follows the changelogs back from `head` to the newest snapshot on the way.
  Lineage lineage(StateVersion head) const;

  // Removes what neither `oldest` nor any later version needs, sparing the files of epochs after `own`.
  // No upload of this epoch may be under way.
  void discard_before(StateVersion oldest, Epoch own) const;

 private:
  std::vector<StateVersion> versions_in(std::string_view folder) const;

  Storage& storage_;
  std::string path_;
};

}  // namespace headrace
