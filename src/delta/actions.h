#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/json.h"
#include "formats/partition.h"
#include "types/data_type.h"

namespace headrace::delta {

// The entries of a table's log, as Delta's PROTOCOL.md defines them. Times are milliseconds since the epoch.

using Version = int64_t;

struct Protocol {
  int64_t reader_version = 1;
  int64_t writer_version = 2;
  std::vector<std::string> reader_features;  // listed from reader version 3
  std::vector<std::string> writer_features;  // listed from writer version 7

  bool operator==(const Protocol&) const = default;
};

struct Metadata {
  std::string id;
  std::optional<std::string> name;
  std::optional<std::string> description;
  // Kept as text, so that a type that Headrace lacks is reported as a feature of the protocol.
  std::string schema_json;
  std::vector<std::string> partition_columns;
  std::map<std::string, std::string> configuration;
  std::optional<int64_t> created_time;

  Schema schema() const;
  void set_schema(const Schema& schema);
  // Empty if the property is not set.
  std::string property(const std::string& key) const;
  bool operator==(const Metadata&) const = default;
};

// Where to find the positions of the rows that a data file no longer contributes.
struct DeletionVector {
  std::string storage_type;  // "u" for a file named by a UUID, "p" for a path, "i" for inline
  std::string path_or_data;
  std::optional<int64_t> offset;
  int64_t size = 0;
  int64_t cardinality = 0;

  // Throws Json::exception if it is malformed.
  static DeletionVector from_json(const Json& vector);
  bool operator==(const DeletionVector&) const = default;
};

struct AddFile {
  std::string path;  // a URI, usually relative to the table
  PartitionValues partition;
  int64_t size = 0;
  int64_t modification_time = 0;
  bool data_change = true;
  std::optional<std::string> stats;
  std::map<std::string, std::string> tags;
  std::optional<DeletionVector> vector;
};

struct RemoveFile {
  std::string path;
  std::optional<int64_t> deletion_time;
  bool data_change = true;
  PartitionValues partition;
  std::optional<int64_t> size;
  std::optional<DeletionVector> vector;
};

int64_t bytes_of(const std::vector<AddFile>& files);
RemoveFile removal_of(const AddFile& file, int64_t time, bool data_change = true);
// Whether a checkpoint drops the tombstone. As in Delta, one without a time has expired.
inline bool has_expired(std::optional<int64_t> deletion_time, int64_t deleted_before) {
  return deletion_time.value_or(0) < deleted_before;
}

// How far an application has got, which makes its writes idempotent.
struct AppTransaction {
  std::string app_id;
  int64_t version = 0;
  std::optional<int64_t> last_updated;
};

struct DomainMetadata {
  std::string domain;
  std::string configuration;
  bool removed = false;
};

// The actions of one commit, or of a part of a checkpoint.
struct Actions {
  Json commit_info;  // free-form; null if there is none
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  std::vector<AppTransaction> transactions;
  std::vector<DomainMetadata> domains;
  std::vector<RemoveFile> removes;
  std::vector<AddFile> adds;
  std::vector<AddFile> change_files;  // of the change feed
  std::vector<std::string> sidecars;  // further parts of a checkpoint

  bool changes_files() const { return !adds.empty() || !removes.empty(); }
  // False for a commit that only moves rows between files.
  bool changes_data() const;

  // Takes in one line of a commit, such as {"add":{...}}. Unknown actions and fields are skipped;
  // malformed ones throw Json::exception.
  void read(const Json& line);
  std::vector<Json> lines() const;
};

}  // namespace headrace::delta
