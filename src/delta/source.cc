#include <algorithm>
#include <limits>
#include <tuple>

#include <fmt/format.h>

#include "common/log.h"
#include "common/text.h"
#include "common/untrusted_json.h"
#include "delta/annotations.h"
#include "delta/backlog.h"
#include "delta/change_feed.h"
#include "delta/delta.h"
#include "delta/portable.h"
#include "delta/stream_files.h"
#include "delta/time_travel.h"
#include "plan/scan_metrics.h"
#include "storage/object_path.h"
#include "storage/path.h"
#include "streaming/portable_source.h"

namespace headrace::delta {
namespace {

// Everything up to file `index` of `version` has been read. A finished version is the next one's index -1.
struct Position {
  Version version = 0;
  int64_t index = -1;
  bool in_snapshot = false;  // the files are all that are live at the version, not just those it added
  // In a snapshot that is read by event time: the end of the last range read. `index` then counts ranges.
  std::optional<int64_t> until;

  Position next_version() const { return {version + 1}; }
  bool operator==(const Position&) const = default;
};

// How many commits one trigger may list beyond its batch, for the metrics of the backlog.
constexpr size_t kLookAhead = 1000;
// In the source's file of where batch 0 starts, in place of a version.
constexpr const char* kSnapshotStart = R"("snapshot")";

class DeltaSource final : public Source, public PortableSource {
 public:
  DeltaSource(std::shared_ptr<const StreamDefinition> stream, const std::string& log_folder)
      : stream_(std::move(stream)),
        options_(stream_->options),
        log_(stream_->runtime.storage, stream_->path()),
        start_path_(join_path(log_folder, "startingVersion")) {
    if (options_.starts_at_latest) latest_at_start_ = latest_version();
  }

  std::string description() const override {
    return fmt::format("DeltaSource[{}]", qualified_path(stream_->path()));
  }

  void freeze_available() override { frozen_at_ = latest_version(); }

  std::optional<Offset> next_offset(const std::optional<Offset>& start, ReadLimit limit) override {
    const Version latest = frozen_at_ ? *frozen_at_ : latest_version();
    const Position from = start ? parse(*start) : first_position(latest);
    check_still_there(from, log_.snapshot().version());
    check_first(from);
    const Position end = advance(from, latest, limit);
    measure(from, end, latest);
    has_backlog_ = end.version <= latest;
    if (end == from) return start;
    // "latest" and a time may mean another version by the time that batch 0 is replayed.
    if (!start && !end.in_snapshot)
      stream_->runtime.storage.put(start_path_,
                                   from.in_snapshot ? kSnapshotStart : std::to_string(from.version));
    return format(end);
  }

  std::vector<Split> splits(const std::optional<Offset>& start, const Offset& end,
                            const ScanRequest& request) override {
    const auto [from, to] = range_of(start, end);
    ScanRequest counted = request;
    counted.metrics = scanned_;
    std::vector<Split> splits;
    if (from.in_snapshot && stream_->order &&
        std::tie(from.version, from.index) < std::tie(to.version, to.index)) {
      splits = stream_->order->splits(stream_->scan, files_of(from).files, counted,
                                      {from.until, from.version == to.version ? to.until : std::nullopt});
    }
    splits.append_range(stream_->scan.splits(files_between(from, to), counted));
    return splits;
  }

  std::optional<std::vector<Piece>> pieces(const std::optional<Offset>& start, const Offset& end,
                                           const ScanRequest& request) override {
    const auto [from, to] = range_of(start, end);
    if (from.in_snapshot && stream_->order) return std::nullopt;
    return pieces_of(stream_->scan, files_between(from, to), request);
  }

  std::map<std::string, std::string> metrics() const override {
    if (!unlisted_) return {};
    return {{"numFilesOutstanding", std::to_string(outstanding_.files)},
            {"numBytesOutstanding", std::to_string(outstanding_.bytes)},
            {"numNewListedFiles", std::to_string(newly_listed_)},
            {"backlogEndOffset", std::to_string(unlisted_->version - 1)},
            {"numFilesScanned", std::to_string(scanned_->files.read)}};
  }

  std::optional<Outstanding> outstanding() const override { return Outstanding{outstanding_.files, "files"}; }
  bool has_backlog() const override { return has_backlog_; }

  void committed(const Offset& end) override {
    files_.erase(files_.begin(), files_.lower_bound({parse(end).version, false}));
    log_.forget_files();
  }

 private:
  Version latest_version() {
    const Snapshot& snapshot = update_readable(log_);
    check_identity(snapshot.metadata().id);
    return snapshot.version();
  }

  void check_identity(const std::string& table_id) const {
    if (table_id == stream_->metadata.id) return;
    throw Error(
        ErrorKind::kSpark, "DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE",
        fmt::format(
            "The Delta table at {} has been replaced by another since the streaming query began. To read "
            "the new table from its start, use a new checkpoint.",
            stream_->path()));
  }

  Offset format(const Position& position) const {
    return fmt::format(
        R"({{"sourceVersion":1,"reservoirId":{},"reservoirVersion":{},"index":{},"isStartingVersion":{}{}}})",
        to_text(stream_->metadata.id), position.version, position.index, position.in_snapshot,
        position.until ? fmt::format(R"(,"eventTimeUntil":{})", *position.until) : "");
  }

  Position parse(const Offset& offset) const {
    try {
      const Json json = parse_log_json(offset);
      if (json.at("sourceVersion") != 1) throw unsupported("A Delta source offset with schema tracking");
      check_identity(json.at("reservoirId").get<std::string>());
      Position position{json.at("reservoirVersion").get<Version>(),
                        std::max<int64_t>(json.at("index").get<int64_t>(), -1),
                        json.at("isStartingVersion").get<bool>()};
      if (json.contains("eventTimeUntil")) position.until = json.at("eventTimeUntil").get<int64_t>();
      if (position.in_snapshot && position.until.has_value() != stream_->order.has_value()) {
        throw Error(
            ErrorKind::kIllegalArgument, "HEADRACE_EVENT_TIME_ORDER",
            fmt::format(
                "The stream began the snapshot of the Delta table {} with withEventTimeOrder {}. That "
                "cannot change until the snapshot is finished.",
                stream_->path(), position.until ? "on" : "off"));
      }
      return position;
    } catch (const Json::exception&) {
      throw Error(ErrorKind::kSpark, "DELTA_INVALID_SOURCE_OFFSET_FORMAT",
                  fmt::format("The checkpoint's offset {} is not that of a Delta source.", offset));
    }
  }

  Position first_position(Version latest) const {
    if (latest_at_start_) return {*latest_at_start_ + 1};
    if (options_.starting_time)
      return {first_version_since(log_, *options_.starting_time, stream_->settings)};
    if (!options_.starting_version) return {latest, -1, true};
    if (*options_.starting_version > latest) {
      throw analysis_error("DELTA_VERSION_NOT_FOUND",
                           fmt::format("Cannot start at version {} of the Delta table {}: its newest is {}.",
                                       *options_.starting_version, stream_->path(), latest));
    }
    return {*options_.starting_version};
  }

  std::pair<Position, Position> range_of(const std::optional<Offset>& start, const Offset& end) {
    const Position to = parse(end);
    const bool is_replay = !unlisted_;
    if (is_replay) check_still_there(to, latest_version());
    const Position from = start ? parse(*start) : start_of_first_batch(to);
    check_first(from);
    if (is_replay) measure(from, to, log_.snapshot().version());
    return {from, to};
  }

  // Without those of a snapshot that is read in order of event time.
  std::vector<ScanFile> files_between(const Position& from, const Position& to) {
    std::vector<ScanFile> chosen;
    for (Position at = from; std::tie(at.version, at.index) < std::tie(to.version, to.index);
         at = at.next_version()) {
      if (at.in_snapshot && stream_->order) continue;
      const std::vector<ScanFile>& files = files_of(at).files;
      const int64_t stop =
          at.version == to.version ? std::min(to.index + 1, std::ssize(files)) : std::ssize(files);
      for (int64_t index = at.index + 1; index < stop; ++index) chosen.push_back(files[index]);
    }
    return chosen;
  }

  void check_first(const Position& from) {
    if (!is_start_checked_ && !from.in_snapshot) check_start(*stream_, log_, from.version);
    is_start_checked_ = true;
  }

  // If the log has lost its end, other rows will take those versions, whatever failOnDataLoss says.
  void check_still_there(const Position& end, Version latest) const {
    const Version last = end.index < 0 ? end.version - 1 : end.version;
    if (last <= latest) return;
    throw Error(
        ErrorKind::kSpark, "DELTA_STREAMING_TRAILING_COMMIT_MISSING",
        fmt::format(
            "The stream has reached version {} of the Delta table {}, whose log now ends at version {}.",
            last, stream_->path(), latest));
  }

  // Batch 0 has no start offset, and may have been planned by an earlier run.
  Position start_of_first_batch(const Position& end) const {
    if (end.in_snapshot) return {end.version, -1, true};
    const auto text = stream_->runtime.storage.read(start_path_);
    if (!text && options_.has_start()) return first_position(log_.snapshot().version());
    if (!text || text == kSnapshotStart) return {end.version - 1, -1, true};
    if (const auto version = parse_integer(*text)) return {*version};
    throw damaged_file(start_path_, "it does not hold a version.");
  }

  // A file is admitted while both budgets are above zero, so a batch may overshoot by one.
  Position advance(Position at, Version latest, ReadLimit limit) {
    constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
    int64_t files_left = limit == ReadLimit::kEverything ? kUnlimited : options_.max_files;
    int64_t bytes_left = limit == ReadLimit::kEverything ? kUnlimited : options_.max_bytes;
    if (at.in_snapshot && stream_->order && limit == ReadLimit::kPerTrigger) return next_range(at);
    if (at.in_snapshot && stream_->order) at = at.next_version();
    while (at.version <= latest && files_left > 0 && bytes_left > 0) {
      const auto& [files, is_atomic] = files_of(at);
      for (; at.index + 1 < std::ssize(files); --files_left) {
        if (!is_atomic && (files_left <= 0 || bytes_left <= 0)) return at;
        bytes_left -= files[++at.index].file.size;
      }
      at = at.next_version();
    }
    return at;
  }

  // The rate limits decide how many ranges there are.
  Position next_range(const Position& at) {
    if (!range_ends_) {
      const std::vector<ScanFile>& files = files_of(at).files;
      const auto [count, bytes] = Backlog::totals_of(files);
      range_ends_ = stream_->order->cut(stream_->scan, files,
                                        1 + std::max((count - 1) / options_.max_files,
                                                     std::min(count - 1, (bytes - 1) / options_.max_bytes)));
    }
    const auto end = at.until ? std::ranges::upper_bound(*range_ends_, *at.until) : range_ends_->begin();
    return end == range_ends_->end() ? at.next_version() : Position{at.version, at.index + 1, true, *end};
  }

  void measure(const Position& from, const Position& end, Version latest) {
    if (!unlisted_) unlisted_ = from;
    newly_listed_ = 0;
    scanned_ = std::make_shared<ScanMetrics>();
    try {
      for (const Version last =
               std::min<Version>(latest, std::max(end.version, unlisted_->version) + kLookAhead);
           unlisted_->version <= last; unlisted_ = unlisted_->next_version()) {
        const bool keeps = files_.size() < kLookAhead || unlisted_->version <= end.version;
        const Backlog::Totals totals =
            Backlog::totals_of(keeps ? files_of(*unlisted_).files : list(*unlisted_).files);
        backlog_.add(unlisted_->version, totals);
        newly_listed_ += totals.files;
      }
    } catch (const Error& error) {
      log(LogLevel::kDebug, error.what());  // the batch that reaches this commit reports it
    }
    outstanding_ = backlog_.from(end.version);
    if (end.index >= 0 && !end.until)
      outstanding_ =
          outstanding_ - Backlog::totals_of(std::span(files_of(end).files) | std::views::take(end.index + 1));
  }

  StreamFiles list(const Position& at) const {
    return at.in_snapshot ? snapshot_files(*stream_, log_, at.version)
                          : commit_files(*stream_, log_, at.version);
  }

  const StreamFiles& files_of(const Position& at) {
    const std::pair key(at.version, at.in_snapshot);
    const auto known = files_.find(key);
    return known != files_.end() ? known->second : files_.emplace(key, list(at)).first->second;
  }

  std::shared_ptr<const StreamDefinition> stream_;
  const SourceOptions& options_;
  Log log_;
  std::string start_path_;
  std::optional<Version> latest_at_start_;  // for startingVersion=latest
  std::optional<Version> frozen_at_;
  bool is_start_checked_ = false;
  bool has_backlog_ = false;
  std::map<std::pair<Version, bool>, StreamFiles> files_;  // by version and Position::in_snapshot
  std::optional<std::vector<int64_t>> range_ends_;

  Backlog backlog_;
  std::optional<Position> unlisted_;  // the first version that backlog_ lacks
  Backlog::Totals outstanding_;
  int64_t newly_listed_ = 0;
  std::shared_ptr<ScanMetrics> scanned_;
};

class OpenStream final : public DeltaStream, public PortableRelation {
 public:
  OpenStream(std::shared_ptr<const StreamDefinition> stream, Recipe recipe)
      : stream_(std::move(stream)), recipe_(std::move(recipe)) {}

  Recipe recipe() const override { return recipe_; }
  const Schema& schema() const override { return stream_->scan.schema(); }
  size_t hidden_columns() const override { return 1; }
  bool takes_hints() const override { return true; }
  std::string description() const override {
    return fmt::format("Delta [{}]", qualified_path(stream_->path()));
  }

  std::unique_ptr<Source> open(const std::string& log_folder) const override {
    return std::make_unique<DeltaSource>(stream_, log_folder);
  }

  bool wants_event_time_order() const override { return stream_->options.orders_by_event_time; }

  bool is_generated(size_t column) const override {
    const Schema columns = stream_->metadata.schema();
    return column < columns.size() && text_annotation(columns[column], kGenerationKey);
  }

  std::shared_ptr<const Relation> ordered_by(EventTimeOrder order) const override {
    auto ordered = std::make_shared<StreamDefinition>(*stream_);
    ordered->order = std::move(order);
    return std::make_shared<OpenStream>(std::move(ordered), recipe_);
  }

 private:
  std::shared_ptr<const StreamDefinition> stream_;
  Recipe recipe_;
};

}  // namespace

std::shared_ptr<const StreamTable> open_stream(const std::string& path, const Options& options,
                                               const Settings& settings, const Runtime& runtime) {
  const SourceOptions source_options(options, settings);
  Log log(runtime.storage, path);
  const Snapshot& snapshot = update_readable(log);
  const Schema extra = source_options.reads_changes ? change_columns() : Schema();
  TableScan scan(path, snapshot.protocol(), snapshot.metadata(), {extra, false, options}, settings, runtime);
  return std::make_shared<OpenStream>(
      std::make_shared<const StreamDefinition>(source_options, snapshot.version(), snapshot.metadata(),
                                               std::move(scan), settings, runtime),
      scan_recipe(snapshot, extra, options, settings));
}

}  // namespace headrace::delta
