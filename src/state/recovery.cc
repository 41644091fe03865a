#include "state/recovery.h"

#include <fmt/format.h>

#include "common/log.h"

namespace headrace {
namespace {

// A snapshot up to this size is checked in full, which takes a moment. In a larger one RocksDB checks each
// block as it reads it; if it finds damage, the run fails and the next one checks in full.
constexpr int64_t kAlwaysVerifiedBytes = 256 << 20;

Snapshot open_snapshot(const StateFolder& folder, StateVersion version, ColdTier& cold) {
  Snapshot snapshot = read_snapshot(folder.storage(), folder.snapshot_path(version));
  int64_t size = 0;
  for (const SnapshotFile& file : snapshot.files) size += file.size;
  const bool in_full = size <= kAlwaysVerifiedBytes || folder.is_suspect();
  for (const SnapshotFile& file : snapshot.files)
    verify_file(folder.storage(), folder.files_folder(), file, in_full);
  download_files(folder.storage(), folder.files_folder(), snapshot.files, cold.folder());
  try {
    cold.open();
  } catch (const Error&) {
    // To name the file.
    for (const SnapshotFile& file : snapshot.files)
      verify_file(folder.storage(), folder.files_folder(), file, true);
    throw;
  }
  return snapshot;
}

}  // namespace

Recovered recover_files(const StateFolder& folder, StateVersion head, ColdTier& cold) {
  Recovered recovered;
  std::optional<Error> first_damage;
  while (true) {
    std::optional<StateVersion> snapshot;
    try {
      StateFolder::Lineage lineage = folder.lineage(head, recovered.damaged_snapshots);
      snapshot = lineage.snapshot;
      if (snapshot) recovered.snapshot = open_snapshot(folder, *snapshot, cold);
      recovered.changelogs = std::move(lineage.changelogs);
      break;
    } catch (const Error& error) {
      if (error.condition() != "HEADRACE_DAMAGED_FILE") throw;
      if (!first_damage) first_damage = error;
      if (!snapshot) throw Error(*first_damage);
      recovered.damaged_snapshots.push_back(*snapshot);
      std::filesystem::remove_all(cold.folder());
    }
  }
  if (first_damage) {
    log(LogLevel::kWarning, fmt::format("{} The state is rebuilt from older files.", first_damage->what()));
  }
  return recovered;
}

}  // namespace headrace
