#include "spark_checkpoint/spark_logs.h"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/settings.h"
#include "common/text.h"
#include "common/untrusted_json.h"
#include "connectors/file_log.h"
#include "connectors/kafka/positions.h"
#include "spark_checkpoint/spark_files.h"
#include "storage/path.h"

namespace headrace::spark {
namespace {

// Those of Spark's logged settings that Headrace logs too.
constexpr std::array kKeptSettings = {"spark.sql.streaming.multipleWatermarkPolicy", kLoggedPartitions};

std::string source_folder(const std::string& checkpoint, int64_t source) {
  return fmt::format("{}/sources/{}", checkpoint, source);
}

// Without Hadoop's checksums and unfinished writes.
std::vector<std::string> log_entries(Storage& storage, const std::string& folder) {
  std::vector<std::string> names = storage.list_names(folder);
  std::erase_if(names,
                [](const std::string& name) { return name.starts_with('.') || name.ends_with(".crc"); });
  return names;
}

// Equal positions must have equal text, which Spark's order of Kafka's partitions does not give.
std::optional<Offset> translate_offset(const std::string& line) {
  if (line == "-") return std::nullopt;
  const Json json = parse_log_json(line);
  if (json.contains("reservoirId") && json.value("sourceVersion", 1) != 1)
    throw unsupported("Importing a Delta source that has a schemaTrackingLocation");
  if (json.contains("seqNum")) throw unsupported("Importing an Auto Loader source");
  return kafka::parse_positions(line).transform(kafka::positions_json).value_or(line);
}

OffsetEntry read_offsets(Storage& storage, const std::string& checkpoint, BatchId batch) {
  const std::string path = fmt::format("{}/offsets/{}", checkpoint, batch.value);
  return blaming(path, [&] {
    const std::vector<std::string> lines = log_lines(read_required(storage, path));
    if (lines[0] != "v1") throw unsupported(fmt::format("Importing an offset log of version {}", lines[0]));
    const Json header = parse_log_json(lines[1]);
    OffsetEntry entry{Instant(Millis(header.at("batchWatermarkMs").get<int64_t>())),
                      Instant(Millis(header.at("batchTimestampMs").get<int64_t>())), header.at("conf")};
    for (const std::string& line : lines | std::views::drop(2)) entry.ends.push_back(translate_offset(line));
    if (entry.ends.empty()) throw MalformedBytes("it has no offsets.");
    return entry;
  });
}

void read_commit(Storage& storage, const std::string& checkpoint, BatchId batch, Logs& logs) {
  const std::string path = fmt::format("{}/commits/{}", checkpoint, batch.value);
  blaming(path, [&] {
    const std::vector<std::string> lines = log_lines(read_required(storage, path));
    if (lines[0] != "v1" && lines[0] != "v2")
      throw unsupported(fmt::format("Importing a commit log of version {}", lines[0]));
    const Json commit = parse_log_json(lines[1]);
    logs.progress.next_watermark = Instant(Millis(commit.at("nextBatchWatermarkMs").get<int64_t>()));
    if (const Json ids = commit.value("stateUniqueIds", Json()); !ids.empty()) logs.state_ids = ids;
  });
}

// File, Kafka and rate sources.
bool keeps_log(const std::optional<Offset>& offset) {
  if (!offset) return false;
  const Json json = parse_log_json(*offset);
  return json.contains("logOffset") || json.is_number() || kafka::parse_positions(*offset);
}

// A file source's offset only counts the entries of its log, so this stands for the files in them.
std::string position_of(const std::optional<Offset>& offset, Storage& storage,
                        const std::string& log_folder) {
  const Json json = parse_log_json(offset.value_or("null"));
  if (!json.contains("logOffset")) return to_text(json);
  return blaming(log_folder, [&] {
    const FileLog log(storage, log_folder);
    const auto last = json.at("logOffset").get<int64_t>();
    if (log.latest() < last) throw MalformedBytes(fmt::format("the entry of batch {} is missing.", last));
    std::vector<std::string> files;
    for (const Json& line : log.read_from(0)) {
      if (line.at("batchId").get<int64_t>() <= last) files.push_back(line.at("path"));
    }
    std::ranges::sort(files);
    return checksum(fmt::to_string(fmt::join(files, "\n")));
  });
}

// Spark numbers logs in order, and so has one with a read's own number only if no earlier reads share one.
void describe_reads(Storage& storage, const std::string& checkpoint, PendingImport& progress) {
  const auto& ends = (progress.unfinished ? progress.unfinished : progress.committed)->ends;
  const auto last_with_log = std::ranges::find_last_if(ends, keeps_log);
  progress.has_log_for_each_read =
      !last_with_log.empty() &&
      !log_entries(storage, source_folder(checkpoint, last_with_log.begin() - ends.begin())).empty();
  progress.positions.resize(ends.size());
  for (const std::optional<OffsetEntry>& entry : {progress.committed, progress.unfinished}) {
    if (!entry) continue;
    if (entry->ends.size() != ends.size())
      throw damaged_file(join_path(checkpoint, "offsets"),
                         "its last two entries differ in their number of sources.");
    for (const auto& [read, end] : std::views::enumerate(entry->ends)) {
      progress.positions[read] += progress.has_log_for_each_read
                                      ? position_of(end, storage, source_folder(checkpoint, read))
                                      : end.value_or("-");
    }
  }
}

void keep_own_settings(std::optional<OffsetEntry>& entry) {
  if (!entry) return;
  std::erase_if(entry->settings,
                [](const auto& setting) { return !std::ranges::contains(kKeptSettings, setting.first); });
  Settings checked;
  for (const auto& [key, value] : entry->settings) checked.set(key, value);
}

}  // namespace

std::string Logs::setting(const std::string& key, const std::string& otherwise) const {
  const auto found = settings.find(key);
  return found == settings.end() ? otherwise : found->second;
}

Logs read_logs(Storage& storage, const std::string& checkpoint) {
  if (!storage.list_names(join_path(checkpoint, "epochs")).empty())
    throw analysis_error("HEADRACE_NOT_FROM_SPARK",
                         fmt::format("The checkpoint {} is Headrace's already.", checkpoint));
  const std::vector<int64_t> commits = numbered_children(storage, join_path(checkpoint, "commits"));
  const std::vector<int64_t> planned = numbered_children(storage, join_path(checkpoint, "offsets"));
  if (planned.empty()) {
    throw analysis_error(
        "PATH_NOT_FOUND",
        fmt::format("There is no checkpoint of Spark's with a batch in it at {}.", checkpoint));
  }
  Logs logs{CheckpointReader(storage, checkpoint).read_query_id()};
  PendingImport& progress = logs.progress;
  if (!commits.empty()) {
    progress.next_batch = BatchId{commits.back()}.next();
    progress.committed = read_offsets(storage, checkpoint, {commits.back()});
    read_commit(storage, checkpoint, {commits.back()}, logs);
  }
  if (planned.back() > progress.next_batch.value) {
    throw damaged_file(
        fmt::format("{}/commits/{}", checkpoint, planned.back() - 1),
        "it is missing. With asynchronous progress tracking, let Spark run once more without it.");
  }
  if (planned.back() == progress.next_batch.value)
    progress.unfinished = read_offsets(storage, checkpoint, progress.next_batch);
  logs.settings = (progress.committed ? progress.committed : progress.unfinished)->settings;
  keep_own_settings(progress.committed);
  keep_own_settings(progress.unfinished);
  describe_reads(storage, checkpoint, progress);
  return logs;
}

void copy_source_logs(Storage& storage, const std::string& checkpoint, const std::string& to) {
  for (const int64_t source : numbered_children(storage, join_path(checkpoint, "sources"))) {
    const std::string folder = source_folder(checkpoint, source);
    for (const std::string& name : log_entries(storage, folder)) {
      const std::string path = join_path(folder, name);
      if (!parse_integer(split(name, '.').front()))
        throw unsupported(fmt::format("Importing the source that keeps {}", path));
      // Kafka's starting offsets follow a zero byte.
      const std::string text = read_required(storage, path);
      storage.put(fmt::format("{}/{}/{}", to, source, name),
                  std::string_view(text).substr(text.starts_with('\0') ? 1 : 0));
    }
  }
}

}  // namespace headrace::spark
