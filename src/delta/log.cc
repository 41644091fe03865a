#include "delta/log.h"

#include <functional>
#include <utility>

#include <fmt/format.h>

#include "common/error.h"
#include "common/free_memory.h"
#include "common/log.h"
#include "common/text.h"
#include "common/untrusted_json.h"
#include "delta/checkpoint.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "storage/files.h"
#include "storage/path.h"

namespace headrace::delta {
namespace {

constexpr std::string_view kSidecarFolder = "_sidecars";
constexpr int64_t kDefaultCheckpointInterval = 10;
// A clean-up lists the whole log, which on S3 is a request for each 1,000 commits. By default this is daily.
constexpr int kCleanUpsPerRetention = 30;
// Checkpoints that come faster than this reuse each other's memory.
constexpr Millis kRareCheckpointAge = std::chrono::seconds(5);

}  // namespace

Log::Log(Storage& storage, std::string table_path)
    : storage_(storage),
      table_path_(std::move(table_path)),
      folder_(join_path(table_path_, "_delta_log")),
      snapshot_(table_path_) {}

bool Log::is_unchanged(const FileInfo& file) const {
  const auto now = storage_.stat(file.path);
  return now && now->size == file.size && now->modified == file.modified;
}

bool Log::is_anchored() const { return anchor_ && is_unchanged(*anchor_); }

const Snapshot& Log::update() {
  if (!is_anchored()) {
    reload();
    return snapshot_;
  }
  while (auto actions = read_commit(snapshot_.version() + 1)) {
    snapshot_.apply(snapshot_.version() + 1, *std::move(actions));
    anchor_ = storage_.stat(commit_path(folder_, snapshot_.version()));
  }
  return snapshot_;
}

Snapshot Log::snapshot_at(Version version) const {
  const LogListing listing(storage_, folder_);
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

void Log::keep_files(KnownFiles kept) {
  if (snapshot_.known_files() < kept) recall_files();
  kept_ = kept;
}

void Log::forget_files() {
  snapshot_.forget_all_but(KnownFiles::kRecent);
  own_checkpoint_.reset();
}

// The snapshot stays at its version, since a writer must check any later commit for conflicts.
void Log::recall_files() {
  Snapshot whole = snapshot_at(snapshot_.version());
  if (!is_anchored())
    throw io_error(fmt::format("The log of the Delta table {} has been replaced.", table_path_));
  snapshot_ = std::move(whole);
}

std::optional<Actions> Log::read_commit(Version version) const {
  return read_actions(commit_path(folder_, version));
}

std::optional<Actions> Log::read_actions(const std::string& path) const {
  const auto text = storage_.read(path);
  if (!text) return std::nullopt;
  if (trim(*text).empty()) throw damaged_file(path, "it is empty.");
  Actions actions;
  try {
    for (const std::string_view line : split(*text, '\n')) {
      if (trim(line).empty()) continue;
      const Json action = parse_log_json(line);
      if (!action.is_object()) throw damaged_file(path, "a line is not a JSON object.");
      actions.read(action);
    }
  } catch (const Json::exception& error) {
    throw damaged_file(path, error.what());
  }
  return actions;
}

Instant Log::commit_time(Version version) const {
  const Metadata& metadata = snapshot_.metadata();
  if (is_on(metadata, kCommitTimesProperty) &&
      version >= parse_integer(metadata.property(kFirstTimedVersionProperty)).value_or(0)) {
    if (const auto commit = read_commit(version)) {
      const auto stated = commit->commit_info.find("inCommitTimestamp");
      if (stated == commit->commit_info.end() || !stated->is_number_integer())
        throw damaged_file(commit_path(folder_, version), "it lacks its inCommitTimestamp.");
      return Instant(Millis(stated->get<int64_t>()));
    }
  }
  // Only a checkpoint may be left of the version.
  return storage_.stat(commit_path(folder_, version)).value_or(anchor_.value_or(FileInfo())).modified;
}

std::map<Version, Instant> Log::commit_times() const {
  std::map<Version, Instant> times;
  for (const Version version : LogListing(storage_, folder_).commits) {
    if (version > snapshot_.version()) break;
    const Instant earliest = times.empty() ? Instant::min() : times.rbegin()->second + Millis(1);
    times[version] = std::max(commit_time(version), earliest);
  }
  return times;
}

bool Log::try_commit(const Actions& actions) {
  std::string text;
  for (const Json& line : actions.lines()) text.append(to_text(line)).push_back('\n');
  const Version version = snapshot_.version() + 1;
  if (!storage_.put_if_absent(commit_path(folder_, version), text)) return false;
  snapshot_.apply(version, actions);
  anchor_ = storage_.stat(commit_path(folder_, version));
  return true;
}

void Log::make_durable() const { make_names_durable(storage_, folder_); }

void Log::checkpoint_if_due(Instant now, Millis min_age) {
  if (!last_checkpoint_time_) last_checkpoint_time_ = now;
  const int64_t interval = parse_integer(snapshot_.metadata().property("delta.checkpointInterval"))
                               .value_or(kDefaultCheckpointInterval);
  const Version version = snapshot_.version();
  if (version == 0 || interval <= 0 || version % interval != 0) return;
  const auto age = now - *last_checkpoint_time_;
  if (min_age > Millis(0) && age < min_age) return;
  last_checkpoint_time_ = now;
  try {
    checkpoint(now);
    clean_up_if_due(now);
  } catch (const std::exception& error) {
    log(LogLevel::kWarning,
        fmt::format("Cannot checkpoint the Delta table {}: {}", table_path_, error.what()));
  }
  if (age >= kRareCheckpointAge) release_free_memory();
}

void Log::apply_checkpoint(Snapshot& snapshot, Version version, const std::string& path) const {
  std::optional<Actions> actions =
      path.ends_with(".json") ? read_actions(path) : read_checkpoint(storage_, path);
  if (!actions) throw io_error(fmt::format("The checkpoint {} has vanished.", path));
  for (const std::string& sidecar : actions->sidecars)
    snapshot.apply(version, read_checkpoint(storage_, resolve(join_path(folder_, kSidecarFolder), sidecar)));
  snapshot.apply(version, *std::move(actions));
}

Snapshot Log::replay(const LogListing& listing, Version version) const {
  Snapshot snapshot(table_path_);
  for (const auto& [checkpointed, paths] : listing.checkpoints | std::views::reverse) {
    if (checkpointed > version) continue;
    try {
      for (const std::string& path : paths) apply_checkpoint(snapshot, checkpointed, path);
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
    if (!actions) {
      throw Error(ErrorKind::kSpark, "DELTA_VERSIONS_NOT_CONTIGUOUS",
                  fmt::format("Version {} of the Delta table {} cannot be rebuilt: {} is missing.", version,
                              table_path_, commit_path(folder_, next)));
    }
    snapshot.apply(next, *std::move(actions));
  }
  return snapshot;
}

void Log::reload() {
  if (!load_from_hint()) load(LogListing(storage_, folder_));
}

// This spares listing the older commits. Whatever goes wrong, the whole log has the last word.
bool Log::load_from_hint() {
  try {
    const std::optional<Version> hint = read_checkpoint_hint(storage_, folder_);
    if (!hint) return false;
    const LogListing listing(storage_, folder_, *hint);
    if (listing.checkpoints.empty()) return false;
    load(listing);
    return true;
  } catch (const Error& error) {
    log(LogLevel::kDebug, error.what());
    return false;
  }
}

void Log::load(const LogListing& listing) {
  const Version latest = listing.latest();
  snapshot_ = replay(listing, latest);
  anchor_.reset();
  if (!snapshot_.exists()) return;
  const std::string base =
      listing.checkpoints.empty() ? commit_path(folder_, 0) : listing.checkpoints.rbegin()->second.front();
  anchor_ = storage_.stat(listing.commits.contains(latest) ? commit_path(folder_, latest) : base);
  last_checkpoint_time_ = storage_.stat(base).transform([](const FileInfo& file) { return file.modified; });
}

void Log::checkpoint(Instant now) {
  // Taken out, so that after a failure the next attempt starts from the log.
  const std::optional<OwnCheckpoint> last = std::exchange(own_checkpoint_, std::nullopt);
  const int64_t deleted_before = epoch_millis(now - file_retention(snapshot_.metadata()));
  std::optional<CarriedFiles> carried;
  if (snapshot_.known_files() < KnownFiles::kAll) {
    if (last && last->protocol == snapshot_.protocol() && last->metadata == snapshot_.metadata() &&
        is_unchanged(last->file)) {
      carried = {last->file.path, last->file_actions, std::bind_front(&Snapshot::knows, &snapshot_),
                 deleted_before};
    } else {
      recall_files();
    }
  }
  if (const std::optional<Millis> retention = transaction_retention(snapshot_.metadata()))
    snapshot_.expire_transactions(epoch_millis(now - *retention));
  const Version version = snapshot_.version();
  const std::string path = fmt::format("{}/{:020}.checkpoint.parquet", folder_, version);
  const Actions state = carried ? snapshot_.known_state(deleted_before) : snapshot_.state(deleted_before);
  const CheckpointSize size = write_checkpoint(storage_, path, state, carried);
  if (const std::optional<FileInfo> file = storage_.stat(path)) {
    own_checkpoint_ = {*file, size.files, snapshot_.protocol(), snapshot_.metadata()};
    snapshot_.forget_all_but(kept_);
  }
  write_checkpoint_hint(storage_, folder_, version, size.actions);
}

void Log::clean_up_if_due(Instant now) {
  if (parse_boolean(snapshot_.metadata().property("delta.enableExpiredLogCleanup")) == false) return;
  const Millis retention = log_retention(snapshot_.metadata());
  if (last_clean_up_time_ && std::chrono::abs(now - *last_clean_up_time_) < retention / kCleanUpsPerRetention)
    return;
  remove_expired(storage_, folder_, now - retention);
  // A young sidecar may belong to a checkpoint that is still being written.
  remove_unused_sidecars(now - std::max<Millis>(retention, std::chrono::days(1)));
  last_clean_up_time_ = now;
}

void Log::remove_unused_sidecars(Instant expiry) const {
  const std::string sidecars = join_path(folder_, kSidecarFolder);
  std::set<std::string, std::less<>> unused;  // by name, which is all that stays if a table is moved
  for (const FileInfo& file : storage_.list(sidecars)) {
    if (!file.is_folder && file.modified < expiry) unused.emplace(file_name(file.path));
  }
  if (unused.empty()) return;
  for (const std::string& path : LogListing(storage_, folder_).paths | std::views::values) {
    if (!file_name(path).contains(".checkpoint.")) continue;
    std::vector<std::string> used;
    if (path.ends_with(".json")) used = read_actions(path).value_or(Actions()).sidecars;
    if (path.ends_with(".parquet")) used = read_sidecar_paths(storage_, path);
    for (const std::string& uri : used) unused.erase(std::string(file_name(resolve(sidecars, uri))));
  }
  std::vector<std::string> paths;
  paths.reserve(unused.size());
  for (const std::string& name : unused) paths.push_back(join_path(sidecars, name));
  storage_.remove_files(paths);
}

const Snapshot& update_readable(Log& log) {
  const Snapshot& snapshot = log.update();
  if (!snapshot.exists()) {
    throw analysis_error("DELTA_TABLE_NOT_FOUND",
                         fmt::format("Delta table `{}` doesn't exist.", log.table_path()));
  }
  check_readable(snapshot.protocol(), log.table_path());
  snapshot.metadata();  // throws if the log has none
  return snapshot;
}

}  // namespace headrace::delta
