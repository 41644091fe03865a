#include <algorithm>
#include <deque>
#include <unordered_map>

#include <fmt/format.h>

#include "common/log.h"
#include "common/option_checks.h"
#include "common/text.h"
#include "connectors/file_listing.h"
#include "connectors/file_log.h"
#include "connectors/offsets.h"
#include "connectors/portable_files.h"
#include "connectors/source_cleaner.h"
#include "storage/object_path.h"
#include "storage/path.h"
#include "streaming/portable_source.h"

namespace headrace {
namespace {

struct FileSourceOptions {
  explicit FileSourceOptions(const Options& options)
      : max_files(integer_option(options, "maxFilesPerTrigger", 1)),
        latest_first(options.get_boolean("latestFirst", false)),
        by_name_only(options.get_boolean("fileNameOnly", false)),
        max_age(duration_option(options, "maxFileAge", Millis(1)).value_or(std::chrono::weeks(1))) {
    for (const std::string_view name : {"modifiedBefore", "modifiedAfter"}) {
      if (const auto text = options.get(name)) throw invalid_option(name, *text, "left out for a stream");
    }
    if (const auto text = options.get("maxBytesPerTrigger")) {
      max_bytes = parse_byte_size(*text);
      if (max_bytes <= 0) throw invalid_option("maxBytesPerTrigger", *text, "a positive size");
      if (max_files)
        throw invalid_option("maxBytesPerTrigger", *text, "left out when maxFilesPerTrigger is set");
    }
    // Otherwise the newest files would make the waiting ones too old.
    if (latest_first && (max_files || max_bytes)) max_age.reset();
  }

  std::optional<int64_t> max_files;
  std::optional<int64_t> max_bytes;
  bool latest_first;
  bool by_name_only;
  std::optional<Millis> max_age;  // behind the newest file taken
};

struct StreamDefinition {
  FileSourceOptions options;
  FileListing listing;
  FileScan scan;
  Storage& storage;
  SourceCleaner cleaner;
  Recipe recipe;
};

// An offset is the number of an entry in the source's log, which names that batch's files.
class FileSource final : public Source, public PortableSource {
 public:
  FileSource(std::shared_ptr<const StreamDefinition> stream, const std::string& log_folder)
      : stream_(std::move(stream)),
        options_(stream_->options),
        listing_(stream_->listing),
        watcher_(stream_->storage),
        log_(stream_->storage, log_folder) {
    try {
      for (const Json& line : log_.read_from(0)) {
        remember(line.at("batchId").get<int64_t>(),
                 {.path = uri_to_path(line.at("path").get<std::string>()),
                  .modified = Instant(Millis(line.at("timestamp").get<int64_t>()))});
      }
    } catch (const Json::exception& error) {
      throw damaged_file(log_folder, error.what());
    }
    // Every entry names a file. Going on without one would read that file again.
    for (int64_t batch = 0; batch <= log_.latest().value_or(-1); ++batch) {
      if (!batches_.contains(batch))
        throw damaged_file(log_folder, fmt::format("the entry of batch {} names no file.", batch));
    }
  }

  std::string description() const override {
    return fmt::format("FileStreamSource[{}]", qualified_path(listing_.paths().front()));
  }

  void freeze_available() override {
    find_files();
    is_frozen_ = true;
  }

  std::optional<Offset> next_offset(const std::optional<Offset>& start, ReadLimit limit) override {
    const int64_t next = start ? parse(*start) + 1 : 0;
    const int64_t logged = log_.latest().value_or(-1);
    if (logged + 1 < next)
      throw damaged_file(log_.folder(), fmt::format("the entry of batch {} is missing.", next - 1));
    // A crash came between the source's entry and the query's.
    if (logged >= next && limit == ReadLimit::kPerTrigger) return format(next);

    // While a backlog fills the batch, new files could only queue behind it.
    if (!is_frozen_ && (options_.latest_first || admissible(limit) == waiting_.size())) find_files();
    const size_t count = admissible(limit);
    if (count == 0) return logged >= next ? format(logged) : start;
    log_batch(logged + 1, count);
    return format(logged + 1);
  }

  std::vector<Split> splits(const std::optional<Offset>& start, const Offset& end,
                            const ScanRequest& request) override {
    return stream_->scan.splits(files_between(start, end), request);
  }

  std::optional<std::vector<Piece>> pieces(const std::optional<Offset>& start, const Offset& end,
                                           const ScanRequest& request) override {
    return file_pieces(stream_->scan, files_between(start, end), request);
  }

  bool has_backlog() const override { return !waiting_.empty(); }
  std::optional<Outstanding> outstanding() const override {
    return Outstanding{std::ssize(waiting_), "files"};
  }

  void committed(const Offset& end) override {
    batches_.erase(batches_.begin(), batches_.upper_bound(parse(end)));
    for (; !to_clean_.empty() && to_clean_.begin()->first <= parse(end); to_clean_.erase(to_clean_.begin())) {
      for (const FileInfo& file : to_clean_.begin()->second) stream_->cleaner.clean(stream_->storage, file);
    }
  }

 private:
  static Offset format(int64_t batch) { return fmt::format(R"({{"logOffset":{}}})", batch); }
  static int64_t parse(const Offset& offset) { return offset_member(offset, "logOffset", "file"); }

  std::vector<DataFile> files_between(const std::optional<Offset>& start, const Offset& end) {
    std::vector<DataFile> files;
    for (int64_t batch = start ? parse(*start) + 1 : 0, last = parse(end); batch <= last; ++batch) {
      const auto paths = batches_.find(batch);
      if (paths == batches_.end())
        throw damaged_file(log_.folder(), fmt::format("the entry of batch {} is missing.", batch));
      for (const std::string& path : paths->second) {
        const auto file = look_up(path);
        if (file && stream_->cleaner.is_on()) to_clean_[batch].push_back(*file);
        if (!file || file->size > 0)
          files.push_back({file.value_or(FileInfo{.path = path}), listing_.partition_of(path)});
      }
    }
    return files;
  }

  std::string key_of(const std::string& path) const {
    return options_.by_name_only ? std::string(file_name(path)) : path;
  }

  void remember(int64_t batch, const FileInfo& file) {
    known_[key_of(file.path)] = file.modified;
    batches_[batch].push_back(file.path);
    newest_ = std::max(newest_, std::optional(file.modified));
  }

  // A file may have been mended since it was listed, unless it is an object, which appears whole. If it has
  // gone, reading it says so.
  std::optional<FileInfo> look_up(const std::string& path) {
    if (auto listed = listed_objects_.extract(path)) return std::move(listed.mapped());
    return stream_->storage.stat(path);
  }

  bool is_too_old(Instant modified) const {
    return options_.max_age && newest_ && modified < *newest_ - *options_.max_age;
  }

  // As in Spark, the name of a file that has grown too old is free for one that has not.
  bool is_known(const std::string& path, Instant latest) const {
    const auto known = options_.by_name_only ? known_.find(key_of(path)) : known_.find(path);
    return known != known_.end() && (!is_too_old(known->second) || is_too_old(latest));
  }

  void find_files() {
    if (stream_->cleaner.is_on() && listing_.follows_sink_log())
      throw unsupported("The option cleanSource on the output of a file sink, whose log names its files,");
    const size_t before = waiting_.size();
    for (FileInfo& file : listing_.find_new(std::bind_front(&FileSource::is_known, this), &watcher_)) {
      if (is_known(file.path, file.modified)) continue;
      const bool is_new_name = known_.insert_or_assign(key_of(file.path), file.modified).second;
      if (is_too_old(file.modified)) {
        log(LogLevel::kWarning,
            fmt::format("Ignoring {}, which is more than maxFileAge older than the newest file read.",
                        file.path));
        continue;
      }
      if (!is_new_name) {
        log(LogLevel::kWarning,
            fmt::format("Taking {} as new, since the last file of that name is past maxFileAge.", file.path));
      }
      waiting_.push_back(std::move(file));
    }
    if (waiting_.size() == before) return;
    std::ranges::stable_sort(waiting_, [&](const FileInfo& left, const FileInfo& right) {
      return options_.latest_first ? left.modified > right.modified : left.modified < right.modified;
    });
  }

  // How many of the waiting files the next batch takes.
  size_t admissible(ReadLimit limit) const {
    if (limit == ReadLimit::kEverything) return waiting_.size();
    if (!options_.max_bytes)
      return std::min<size_t>(waiting_.size(), options_.max_files.value_or(waiting_.size()));
    size_t count = 0;
    for (int64_t bytes = 0; count < waiting_.size(); ++count) {
      bytes += waiting_[count].size;
      if (count > 0 && bytes > *options_.max_bytes) break;
    }
    return count;
  }

  void log_batch(int64_t batch, size_t count) {
    std::vector<Json> lines;
    for (const FileInfo& file : waiting_ | std::views::take(count)) {
      lines.push_back(
          {{"path", path_to_uri(file.path)}, {"timestamp", epoch_millis(file.modified)}, {"batchId", batch}});
    }
    log_.append(batch, lines);
    for (; count > 0; --count) {
      const FileInfo& file = waiting_.front();
      remember(batch, file);
      if (is_object_path(file.path)) listed_objects_.emplace(file.path, file);
      waiting_.pop_front();
    }
  }

  std::shared_ptr<const StreamDefinition> stream_;
  const FileSourceOptions& options_;
  FileListing listing_;
  FolderWatcher watcher_;
  FileLog log_;
  std::map<int64_t, std::vector<FileInfo>> to_clean_;    // as this run has read them, by batch
  std::unordered_map<std::string, Instant> known_;       // logged, waiting or too old, with their times
  std::deque<FileInfo> waiting_;                         // found, and in no batch yet
  std::map<int64_t, std::vector<std::string>> batches_;  // those that may yet be read
  std::map<std::string, FileInfo> listed_objects_;       // logged by this run, and not read yet
  std::optional<Instant> newest_;
  bool is_frozen_ = false;
};

class FileStream final : public StreamTable, public PortableRelation {
 public:
  explicit FileStream(std::shared_ptr<const StreamDefinition> stream) : stream_(std::move(stream)) {}

  const Schema& schema() const override { return stream_->scan.schema(); }
  size_t hidden_columns() const override { return 1; }
  bool takes_hints() const override { return true; }
  std::string description() const override {
    return fmt::format("{} [{}]", stream_->scan.format().name(),
                       qualified_path(stream_->listing.paths().front()));
  }

  Recipe recipe() const override { return stream_->recipe; }
  std::unique_ptr<Source> open(const std::string& log_folder) const override {
    return std::make_unique<FileSource>(stream_, log_folder);
  }

 private:
  std::shared_ptr<const StreamDefinition> stream_;
};

}  // namespace

std::shared_ptr<const StreamTable> open_file_stream(const FileLocation& location) {
  const Options& options = location.request.options;
  Storage& storage = location.runtime.storage;
  const FileListing listing(storage, location.paths, options, location.settings);
  // A pattern may match nothing yet.
  if (location.paths.front().find_first_of("*?[{") == std::string::npos) listing.check_paths();
  const bool has_fixed_schema = location.format->name() == "Text";
  if (!location.request.schema && !has_fixed_schema &&
      !location.settings.boolean("spark.sql.streaming.schemaInference")) {
    throw Error(ErrorKind::kIllegalArgument, "_LEGACY_ERROR_TEMP_2048",
                "Schema must be specified when creating a streaming source DataFrame. If some files already "
                "exist in the directory, spark.read.load(directory).schema may give it.");
  }
  FileScan scan(location.format, resolve_file_schema(location, listing.find_all()), options,
                location.settings, location.runtime);
  Recipe recipe = file_recipe(location, scan);
  return std::make_shared<FileStream>(std::make_shared<const StreamDefinition>(
      FileSourceOptions(options), listing, std::move(scan), storage,
      SourceCleaner(options, location.paths.front()), std::move(recipe)));
}

}  // namespace headrace
