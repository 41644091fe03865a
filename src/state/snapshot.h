#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "state/state_version.h"
#include "storage/storage.h"
#include "types/keys.h"

namespace headrace {

// A snapshot is a manifest and the RocksDB files that it lists. Consecutive snapshots share the tables
// (.sst files) that did not change.
struct SnapshotFile {
  std::string local_name;   // in the database's folder
  std::string stored_name;  // in the checkpoint's files folder
  int64_t size = 0;
  std::string checksum;
};

struct Snapshot {
  std::vector<TableSummary> tables;
  std::vector<SnapshotFile> files;
};

// Stores the files of a captured database, except those that `previous`, of the same database, already has.
std::vector<SnapshotFile> upload_files(Storage& storage, const std::string& files_folder,
                                       StateVersion version, const std::filesystem::path& database,
                                       const std::vector<SnapshotFile>& previous,
                                       const std::stop_token& stop);

// Throws if the file is missing or has another size, or, if it is not a table or `in_full`, another checksum.
void verify_file(Storage& storage, const std::string& files_folder, const SnapshotFile& file, bool in_full);

void download_files(Storage& storage, const std::string& files_folder, const std::vector<SnapshotFile>& files,
                    const std::filesystem::path& database);

void write_snapshot(Storage& storage, const std::string& path, const Snapshot& snapshot);
Snapshot read_snapshot(Storage& storage, const std::string& path);

}  // namespace headrace
