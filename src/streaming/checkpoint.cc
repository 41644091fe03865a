#include "streaming/checkpoint.h"

#include <algorithm>

#include <fmt/format.h>

#include "common/error.h"
#include "common/format_version.h"
#include "common/json.h"
#include "common/text.h"
#include "common/untrusted_json.h"
#include "storage/files.h"
#include "storage/path.h"

namespace headrace {
namespace {

constexpr std::string_view kOffsets = "offsets";
constexpr std::string_view kCommits = "commits";
constexpr std::string_view kEpochs = "epochs";
constexpr std::string_view kNoOffset = "-";
constexpr const char* kChecksum = "headraceChecksum";

Error in_use(std::string_view checkpoint) {
  return {
      ErrorKind::kSpark, "CONCURRENT_STREAM_LOG_UPDATE",
      fmt::format("The checkpoint {} is in use by another query. Stop that query, or give this one another "
                  "checkpointLocation.",
                  checkpoint)};
}

Instant instant_at(const Json& object, const char* name) {
  return Instant(Millis(object.at(name).get<int64_t>()));
}

// Calls read(json, the lines after it) on a log entry, and blames the file for what goes wrong.
template <class Read>
auto parse_entry(std::string_view text, std::string_view path, const Read& read) {
  const std::vector<std::string_view> lines = split(log_entry_body(text, path), '\n');
  if (lines.size() < 2) throw damaged_file(path, "it is cut short.");
  try {
    return read(parse_log_json(lines[1]), std::span(lines).subspan(2));
  } catch (const Json::exception& error) {
    throw damaged_file(path, error.what());
  }
}

}  // namespace

int64_t OffsetEntry::partitions() const {
  const auto entry = settings.find(kLoggedPartitions);
  return std::clamp<int64_t>(entry == settings.end() ? 1 : parse_integer(entry->second).value_or(1), 1,
                             kSlots);
}

Checkpoint::Checkpoint(Storage& storage, std::string path) : CheckpointReader(storage, std::move(path)) {
  refuse_foreign();
  lock_ = storage_.try_lock(join_path(path_, "lock"));
  if (!lock_) throw in_use(path_);
  claim_epoch();
  // This run builds on what it finds, so a power cut must not take that away later.
  for (const std::string_view log : {kOffsets, kCommits, std::string_view("partitions")})
    make_names_durable(storage_, join_path(path_, log));
  for (const int64_t source : numbers_in("sources")) make_names_durable(storage_, source_folder(source));
  // Once a batch is planned the id must never change, or sinks would not know which batches they have.
  const std::string metadata = join_path(path_, "metadata");
  if (!storage_.stat(metadata) && !last_planned()) write_entry(metadata, to_text({{"id", random_uuid()}}));
  query_id_ = read_query_id();
}

void Checkpoint::refuse_foreign() const {
  if (!last_planned() || !numbers_in(kEpochs).empty() || storage_.stat(layout_path())) return;
  throw Error(
      ErrorKind::kUnsupported, "HEADRACE_FOREIGN_CHECKPOINT",
      fmt::format(
          "The checkpoint {} was not written by Headrace, and has not been changed. To go on from Spark's, "
          "run "
          "`headrace checkpoint import {} NEW_CHECKPOINT`, and give the query that checkpointLocation.",
          path_, path_));
}

void Checkpoint::claim_epoch() {
  const std::vector<int64_t> earlier = numbers_in(kEpochs);
  epoch_ = {earlier.empty() ? 0 : earlier.back() + 1};
  write_entry(entry_path(kEpochs, epoch_.value), kLogVersionLine);
  for (const int64_t epoch : earlier) storage_.remove(entry_path(kEpochs, epoch));
}

std::string CheckpointReader::read_query_id() const {
  const std::string path = join_path(path_, "metadata");
  const std::optional<std::string> text = storage_.read(path);
  if (!text) throw damaged_file(path, "it is missing.");
  const Json metadata = Json::parse(*text, nullptr, false);
  if (!metadata.contains("id") || !metadata["id"].is_string())
    throw damaged_file(path, "it has no query id.");
  return metadata["id"];
}

std::string CheckpointReader::layout_path() const { return join_path(path_, "layout"); }

std::string CheckpointReader::source_folder(size_t source_id) const {
  return fmt::format("{}/sources/{}", path_, source_id);
}

StateFolder CheckpointReader::state_folder() const { return {storage_, join_path(path_, "state")}; }

std::string CheckpointReader::entry_path(std::string_view log, int64_t number) const {
  return fmt::format("{}/{}/{}", path_, log, number);
}

std::vector<int64_t> CheckpointReader::numbers_in(std::string_view log) const {
  std::vector<int64_t> numbers;
  for (const std::string& name : storage_.list_names(join_path(path_, log))) {
    if (const std::optional<int64_t> number = parse_integer(name); number >= 0) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

void Checkpoint::write_entry(const std::string& path, std::string_view text) const {
  if (!storage_.put_if_absent(path, text)) throw in_use(path_);
}

void Checkpoint::check_still_owned() const {
  const std::vector<int64_t> epochs = numbers_in(kEpochs);
  if (epochs.empty())
    throw damaged_file(entry_path(kEpochs, epoch_.value), "it was removed while the query ran.");
  if (epochs.back() != epoch_.value) throw in_use(path_);
}

std::optional<BatchId> CheckpointReader::last_planned() const {
  const std::vector<int64_t> batches = numbers_in(kOffsets);
  return batches.empty() ? std::nullopt : std::optional(BatchId{batches.back()});
}

std::optional<BatchId> CheckpointReader::first_planned() const {
  const std::vector<int64_t> batches = numbers_in(kOffsets);
  return batches.empty() ? std::nullopt : std::optional(BatchId{batches.front()});
}

std::vector<BatchId> CheckpointReader::committed_batches() const {
  std::vector<BatchId> batches;
  for (const int64_t number : numbers_in(kCommits)) batches.push_back({number});
  return batches;
}

OffsetEntry CheckpointReader::read_offsets(BatchId batch) const {
  const std::string path = entry_path(kOffsets, batch.value);
  const std::optional<std::string> text = storage_.read(path);
  if (!text) throw damaged_file(path, "it is missing.");
  return parse_entry(*text, path, [&](const Json& json, std::span<const std::string_view> offsets) {
    OffsetEntry entry{instant_at(json, "batchWatermarkMs"), instant_at(json, "batchTimestampMs"),
                      json.at("conf")};
    for (const std::string_view offset : offsets) {
      if (offset != kNoOffset && !Json::accept(offset)) throw damaged_file(path, "an offset is not JSON.");
      entry.ends.push_back(offset == kNoOffset ? std::nullopt : std::optional<Offset>(offset));
    }
    return entry;
  });
}

std::optional<CommitEntry> CheckpointReader::find_commit(BatchId batch) const {
  const std::string path = entry_path(kCommits, batch.value);
  const std::optional<std::string> text = storage_.read(path);
  if (!text) return std::nullopt;
  return parse_entry(*text, path, [&](const Json& json, std::span<const std::string_view>) {
    Json content = json;
    content.erase(kChecksum);
    if (json.at(kChecksum) != checksum(to_text(content)))
      throw damaged_file(path, "its checksum does not match.");
    CommitEntry entry{.next_watermark = instant_at(json, "nextBatchWatermarkMs"),
                      .owes_batch = json.at("headraceOwesBatch")};
    if (const Json& state = json.at("headraceState"); !state.is_null()) {
      entry.state = StateVersion::parse(state.get<std::string>());
      if (!entry.state || entry.state->batch > batch) throw damaged_file(path, "it names no valid state.");
    }
    return entry;
  });
}

CommitEntry CheckpointReader::read_commit(BatchId batch) const {
  if (std::optional<CommitEntry> entry = find_commit(batch)) return *entry;
  throw damaged_file(entry_path(kCommits, batch.value), "it is missing.");
}

void Checkpoint::write_offsets(BatchId batch, const OffsetEntry& entry) const {
  std::string text = fmt::format("{}\n{}", kLogVersionLine,
                                 to_text({{"batchWatermarkMs", epoch_millis(entry.watermark)},
                                          {"batchTimestampMs", epoch_millis(entry.time)},
                                          {"conf", entry.settings}}));
  for (const std::optional<Offset>& end : entry.ends) text.append("\n").append(end ? *end : kNoOffset);
  write_entry(entry_path(kOffsets, batch.value), text);
}

void Checkpoint::write_commit(BatchId batch, const CommitEntry& entry) const {
  Json json = {{"nextBatchWatermarkMs", epoch_millis(entry.next_watermark)},
               {"headraceState", entry.state ? Json(entry.state->name()) : Json()},
               {"headraceOwesBatch", entry.owes_batch}};
  json[kChecksum] = checksum(to_text(json));
  write_entry(entry_path(kCommits, batch.value), fmt::format("{}\n{}", kLogVersionLine, to_text(json)));
}

void Checkpoint::discard_before(BatchId batch) const {
  check_still_owned();
  const std::optional<CommitEntry> oldest = find_commit(batch);
  if (!oldest) return;  // an earlier run kept fewer batches
  std::vector<std::string> needless;
  for (const std::string_view log : {kOffsets, kCommits}) {
    for (const int64_t number : numbers_in(log)) {
      if (number < batch.value) needless.push_back(entry_path(log, number));
    }
  }
  storage_.remove_files(needless);
  if (oldest->state) state_folder().discard_before(*oldest->state, epoch_);
}

}  // namespace headrace
