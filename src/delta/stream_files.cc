#include "delta/stream_files.h"

#include <fmt/format.h>

#include "delta/change_feed.h"
#include "delta/features.h"
#include "delta/schema_fit.h"

namespace headrace::delta {
namespace {

void check_metadata(const StreamDefinition& stream, const Metadata& metadata, Version version) {
  const Schema found = metadata.schema();
  const Schema expected = stream.metadata.schema();
  const bool is_mapped =
      wanted_mapping(metadata) != MappingMode::kNone || wanted_mapping(stream.metadata) != MappingMode::kNone;
  if (is_mapped &&
      !(version <= stream.version ? keeps_fields(found, expected) : keeps_fields(expected, found))) {
    throw Error(
        ErrorKind::kUnsupported, "DELTA_STREAMING_INCOMPATIBLE_SCHEMA_CHANGE",
        fmt::format("A column of the Delta table {} was renamed or dropped between versions {} and {}. The "
                    "stream needs a new checkpoint, and must start after that change.",
                    stream.path(), std::min(version, stream.version), std::max(version, stream.version)));
  }
  if (metadata.partition_columns != stream.metadata.partition_columns || !can_read_as(found, expected)) {
    throw Error(
        ErrorKind::kSpark,
        stream.options.has_start() ? "DELTA_SCHEMA_CHANGED_WITH_STARTING_OPTIONS"
                                   : "DELTA_SCHEMA_CHANGED_WITH_VERSION",
        fmt::format(
            "Detected a change of schema or partitioning in version {} of the Delta table {}. The stream "
            "reads {}, and the table has {}. After a new column, restart the query; after any other "
            "change, it needs a new checkpoint.",
            version, stream.path(), DataType::structure(expected).simple_string(),
            DataType::structure(found).simple_string()));
  }
  if (stream.options.reads_changes) check_records_changes(metadata, version, stream.path());
}

std::vector<AddFile> appended_files(const StreamDefinition& stream, Actions commit, Version version) {
  const SourceOptions& options = stream.options;
  std::erase_if(commit.adds, [](const AddFile& file) { return !file.data_change; });
  if (std::ranges::none_of(commit.removes, &RemoveFile::data_change)) return std::move(commit.adds);
  if (options.skip_change_commits) return {};
  const bool only_deletes = commit.adds.empty();
  if (options.ignore_changes || (options.ignore_deletes && only_deletes)) return std::move(commit.adds);
  throw Error(
      ErrorKind::kUnsupported,
      only_deletes ? "DELTA_SOURCE_IGNORE_DELETE" : "DELTA_SOURCE_TABLE_IGNORE_CHANGES",
      fmt::format(
          "Detected {} data in the source table {} at version {}, and a stream reads only appends. To "
          "pass over such commits, set the option '{}' to 'true'.",
          only_deletes ? "deleted" : "updated", stream.path(), version,
          only_deletes ? "ignoreDeletes" : "skipChangeCommits"));
}

}  // namespace

void check_start(const StreamDefinition& stream, const Log& log, Version version) {
  const Snapshot& newest = log.snapshot();
  if (version >= newest.version()) return check_metadata(stream, newest.metadata(), newest.version());
  try {
    check_metadata(stream, log.snapshot_at(version).metadata(), version);
  } catch (const Error& error) {
    // Its commit may outlast what came before it. If that has gone too, commit_files() says so.
    if (error.condition() != "DELTA_VERSION_NOT_FOUND" &&
        error.condition() != "DELTA_VERSIONS_NOT_CONTIGUOUS")
      throw;
  }
}

StreamFiles snapshot_files(const StreamDefinition& stream, const Log& log, Version version) {
  std::optional<Snapshot> past;
  const bool is_at_hand =
      version == log.snapshot().version() && log.snapshot().known_files() >= KnownFiles::kLive;
  const Snapshot& snapshot = is_at_hand ? log.snapshot() : past.emplace(log.snapshot_at(version));
  check_readable(snapshot.protocol(), stream.path());
  check_metadata(stream, snapshot.metadata(), version);
  std::vector<AddFile> files = snapshot.files();
  std::ranges::sort(files, {},
                    [](const AddFile& file) { return std::tie(file.modification_time, file.path); });
  return {stream.options.reads_changes ? as_inserts(std::move(files), log, version)
                                       : to_scan_files(std::move(files))};
}

StreamFiles commit_files(const StreamDefinition& stream, const Log& log, Version version) {
  std::optional<Actions> commit = log.read_commit(version);
  if (!commit) {
    if (!stream.options.fail_on_data_loss) return {};
    throw Error(
        ErrorKind::kSpark, "DELTA_MISSING_FILES_UNEXPECTED_VERSION",
        fmt::format("Version {} of the Delta table {} was cleaned away before the stream read it. To go on "
                    "without its rows, set the option failOnDataLoss to false.",
                    version, stream.path()));
  }
  if (commit->protocol) check_readable(*commit->protocol, stream.path());
  if (commit->metadata) check_metadata(stream, *commit->metadata, version);
  if (!stream.options.reads_changes)
    return {to_scan_files(appended_files(stream, *std::move(commit), version))};
  const bool has_vectors =
      std::ranges::any_of(commit->adds, [](const AddFile& file) { return file.vector.has_value(); });
  return {changes_of(*commit, log, version, stream.runtime.storage),
          has_vectors || !commit->change_files.empty()};
}

}  // namespace headrace::delta
