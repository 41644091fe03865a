#include "delta/log.h"

#include <set>

#include <fmt/format.h>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "delta/checkpoint.h"
#include "delta/features.h"
#include "formats/untrusted_json.h"
#include "functions/interval.h"
#include "storage/path.h"

namespace headrace::delta {
namespace {

constexpr size_t kVersionDigits = 20;
constexpr int64_t kDefaultCheckpointInterval = 10;

Millis tombstone_retention(const Metadata& metadata) {
  const auto interval = parse_interval(metadata.property("delta.deletedFileRetentionDuration"));
  if (!interval) return std::chrono::weeks(1);
  return std::chrono::days(interval->months * 31 + interval->days) +
         std::chrono::floor<Millis>(Micros(interval->micros));
}

}  // namespace

struct Log::Listing {
  std::set<Version> commits;
  std::map<Version, std::vector<std::string>> checkpoints;  // the paths of each complete one
  bool has_v2_checkpoint = false;

  Version latest() const {
    return std::max(commits.empty() ? -1 : *commits.rbegin(),
                    checkpoints.empty() ? -1 : checkpoints.rbegin()->first);
  }
};

Log::Log(Storage& storage, std::string table_path)
    : storage_(storage),
      table_path_(std::move(table_path)),
      folder_(join_path(table_path_, "_delta_log")),
      snapshot_(table_path_) {}

const Snapshot& Log::update() {
  const auto anchor = anchor_ ? storage_.stat(anchor_->path) : std::nullopt;
  if (!anchor || anchor->size != anchor_->size || anchor->modified != anchor_->modified) {
    reload();
    return snapshot_;
  }
  while (auto actions = read_commit(snapshot_.version() + 1)) {
    snapshot_.apply(snapshot_.version() + 1, *std::move(actions));
    anchor_ = storage_.stat(commit_path(snapshot_.version()));
  }
  return snapshot_;
}

Snapshot Log::snapshot_at(Version version) const {
  const Listing listing = list();
  Version earliest = listing.checkpoints.empty() ? listing.latest() : listing.checkpoints.begin()->first;
  if (listing.commits.contains(0)) earliest = 0;
  if (version < earliest || version > listing.latest()) {
    throw analysis_error(
        "DELTA_VERSION_NOT_FOUND",
        fmt::format("Cannot time travel Delta table to version {}. Available versions: [{}, {}].", version,
                    earliest, listing.latest()));
  }
  return replay(listing, version);
}

std::optional<Actions> Log::read_commit(Version version) const {
  const std::string path = commit_path(version);
  const auto text = storage_.read(path);
  if (!text) return std::nullopt;
  if (trim(*text).empty()) throw damaged_file(path, "it is empty.");
  Actions actions;
  try {
    for (const std::string_view line : split(*text, '\n')) {
      if (trim(line).empty()) continue;
      const Json action = parse_untrusted_json(line);
      if (!action.is_object()) throw damaged_file(path, "a line is not a JSON object.");
      actions.read(action);
    }
  } catch (const Json::exception& error) {
    throw damaged_file(path, error.what());
  }
  return actions;
}

std::map<Version, Instant> Log::commit_times() const {
  if (parse_boolean(snapshot_.metadata().property("delta.enableInCommitTimestamps")).value_or(false)) {
    throw unsupported("Finding a version by time in a Delta table with in-commit timestamps");
  }
  std::map<Version, Instant> times;
  for (const Version version : list().commits) {
    const auto file = storage_.stat(commit_path(version));
    if (!file) continue;
    const Instant time =
        times.empty() ? file->modified : std::max(file->modified, times.rbegin()->second + Millis(1));
    times[version] = time;
  }
  return times;
}

bool Log::try_commit(const Actions& actions) {
  std::string text;
  for (const Json& line : actions.lines()) text.append(to_text(line)).push_back('\n');
  const Version version = snapshot_.version() + 1;
  if (!storage_.put_if_absent(commit_path(version), text)) return false;
  snapshot_.apply(version, actions);
  anchor_ = storage_.stat(commit_path(version));
  return true;
}

void Log::checkpoint_if_due(Instant now, Millis min_age) {
  if (!last_checkpoint_time_) last_checkpoint_time_ = now;
  const int64_t interval = parse_integer(snapshot_.metadata().property("delta.checkpointInterval"))
                               .value_or(kDefaultCheckpointInterval);
  const Version version = snapshot_.version();
  if (version == 0 || interval <= 0 || version % interval != 0) return;
  if (min_age > Millis(0) && now - *last_checkpoint_time_ < min_age) return;
  last_checkpoint_time_ = now;
  try {
    checkpoint(now);
  } catch (const std::exception& error) {
    log(LogLevel::kWarning,
        fmt::format("Cannot checkpoint the Delta table {}: {}", table_path_, error.what()));
  }
}

std::string Log::commit_path(Version version) const {
  return fmt::format("{}/{:020}.json", folder_, version);
}

// _last_checkpoint is only a hint, and would not shorten a local listing.
Log::Listing Log::list() const {
  Listing listing;
  std::map<std::pair<Version, int64_t>, std::vector<std::string>> parts;  // by version and number of parts
  for (const std::string& name : storage_.list_names(folder_)) {
    const std::vector<std::string_view> words = split(name, '.');
    const auto version =
        words.size() > 1 && words[0].size() == kVersionDigits ? parse_integer(words[0]) : std::nullopt;
    if (!version || *version < 0) continue;
    if (words.size() == 2 && words[1] == "json") listing.commits.insert(*version);
    if (words[1] != "checkpoint") continue;
    if (words.size() == 3 && words[2] == "parquet") parts[{*version, 1}] = {join_path(folder_, name)};
    if (words.size() == 4 && (words[3] == "parquet" || words[3] == "json")) listing.has_v2_checkpoint = true;
    if (words.size() == 5 && words[4] == "parquet") {
      parts[{*version, parse_integer(words[3]).value_or(0)}].push_back(join_path(folder_, name));
    }
  }
  for (auto& [key, paths] : parts) {
    if (std::ssize(paths) == key.second) listing.checkpoints.emplace(key.first, std::move(paths));
  }
  return listing;
}

Snapshot Log::replay(const Listing& listing, Version version) const {
  Snapshot snapshot(table_path_);
  for (const auto& [checkpointed, paths] : listing.checkpoints | std::views::reverse) {
    if (checkpointed > version) continue;
    try {
      for (const std::string& path : paths) snapshot.apply(checkpointed, read_checkpoint(storage_, path));
      break;
    } catch (const Error& error) {
      // A checkpoint only repeats what came before it, so that can stand in while it lasts.
      if (!listing.commits.contains(0) && checkpointed == listing.checkpoints.begin()->first) throw;
      log(LogLevel::kWarning, fmt::format("Passing over a Delta checkpoint: {}", error.what()));
      snapshot = Snapshot(table_path_);
    }
  }
  for (Version next = snapshot.version() + 1; next <= version; ++next) {
    auto actions = read_commit(next);
    if (!actions && listing.has_v2_checkpoint) throw unreadable_features(table_path_, {"v2Checkpoint"});
    if (!actions) {
      throw Error(ErrorKind::kSpark, "DELTA_VERSIONS_NOT_CONTIGUOUS",
                  fmt::format("Version {} of the Delta table {} cannot be rebuilt: {} is missing.", version,
                              table_path_, commit_path(next)));
    }
    snapshot.apply(next, *std::move(actions));
  }
  return snapshot;
}

void Log::reload() {
  const Listing listing = list();
  const Version latest = listing.latest();
  snapshot_ = replay(listing, latest);
  anchor_.reset();
  if (!snapshot_.exists()) return;
  const std::string base =
      listing.checkpoints.empty() ? commit_path(0) : listing.checkpoints.rbegin()->second.front();
  anchor_ = storage_.stat(listing.commits.contains(latest) ? commit_path(latest) : base);
  last_checkpoint_time_ = storage_.stat(base).transform([](const FileInfo& file) { return file.modified; });
}

void Log::checkpoint(Instant now) {
  snapshot_.expire_tombstones(epoch_millis(now - tombstone_retention(snapshot_.metadata())));
  const Version version = snapshot_.version();
  const int64_t size = write_checkpoint(
      storage_, fmt::format("{}/{:020}.checkpoint.parquet", folder_, version), snapshot_.state());
  storage_.put(join_path(folder_, "_last_checkpoint"),
               fmt::format("{{\"version\":{},\"size\":{}}}\n", version, size));
}

const Snapshot& update_readable(Log& log) {
  const Snapshot& snapshot = log.update();
  if (!snapshot.exists()) {
    throw analysis_error("DELTA_TABLE_NOT_FOUND",
                         fmt::format("Delta table `{}` doesn't exist.", log.table_path()));
  }
  check_readable(snapshot.protocol(), snapshot.metadata(), log.table_path());
  return snapshot;
}

}  // namespace headrace::delta
