#include "connectors/file_listing.h"

#include <algorithm>

#include <arrow/api.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include "common/arrow_status.h"
#include "common/text.h"
#include "functions/cast.h"
#include "functions/time_formats.h"
#include "storage/object_path.h"
#include "storage/path.h"

namespace headrace {
namespace {

bool is_pattern(std::string_view text) { return text.find_first_of("*?[{\\") != std::string_view::npos; }

std::optional<Instant> time_option(const Options& options, std::string_view name, const Settings& settings) {
  const auto text = options.get(name);
  if (!text) return std::nullopt;
  Options zone;
  if (const auto given = options.get("timeZone")) zone.set("timeZone", *given);
  const auto instant = TimeFormats(zone, settings).parse_timestamp(*text);
  const auto wall_clock = TimeFormats({{"timeZone", "UTC"}}, settings).parse_timestamp(*text);
  // Spark compares the instant with a file's wall-clock time, and so counts the zone's offset twice.
  if (instant && wall_clock)
    return Instant(std::chrono::floor<Millis>(Micros(*instant - (*wall_clock - *instant))));
  throw analysis_error("_LEGACY_ERROR_TEMP_1111",
                       fmt::format("The timestamp provided for the '{}' option is invalid. The expected "
                                   "format is 'YYYY-MM-DDTHH:mm:ss', but the provided timestamp: {}.",
                                   name, *text));
}

bool is_hidden(std::string_view name) {
  return (name.starts_with('_') && !name.contains('=')) || name.starts_with('.') ||
         name.ends_with("._COPYING_");
}

bool is_inside(std::string_view path, std::string_view folder) {
  return path.size() > folder.size() && path.starts_with(folder) &&
         (path[folder.size()] == '/' || folder == "/");
}

// Whether the text begins like `shape`, in which 0 stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text.substr(0, shape.size()), shape, [](char c, char wanted) {
    return wanted == '0' ? c >= '0' && c <= '9' : c == wanted;
  });
}

// The first of Spark's candidates that all the texts have.
DataType infer_partition_type(const std::vector<DataFile>& files, size_t column, const Settings& settings) {
  arrow::StringBuilder builder;
  size_t longest = 0;
  bool are_integers = true;
  bool are_days = true;
  bool are_times = true;
  bool are_numbers = true;
  for (const DataFile& file : files) {
    const auto& text = file.partition[column].text;
    if (!text) continue;
    check(builder.Append(*text));
    longest = std::max(longest, text->size());
    // Casts forgive more than inference does: they take "2024-01" for a date and "inf" for a number.
    const bool is_day = has_shape(*text, "0000-00-00") && text->size() == 10;
    are_integers &= text->find_first_not_of("+-0123456789") == std::string::npos;
    are_days &= is_day;
    are_times &= is_day || has_shape(*text, "0000-00-00 00:00:00");
    are_numbers &= text->find_first_of("0123456789") != std::string::npos || text == "NaN" ||
                   text->ends_with("Infinity");
  }
  const ArrayPtr texts = unwrap(builder.Finish());
  if (texts->length() == 0) return TypeId::kNull;
  const int digits = static_cast<int>(std::min<size_t>(longest, DataType::kMaxPrecision));
  const std::vector<std::pair<bool, DataType>> candidates = {{are_integers, TypeId::kInt},
                                                             {are_integers, TypeId::kLong},
                                                             {are_integers, DataType::decimal(digits, 0)},
                                                             {are_numbers, TypeId::kDouble},
                                                             {are_days, TypeId::kDate},
                                                             {are_times, TypeId::kTimestamp}};
  for (const auto& [is_plausible, type] : candidates) {
    if (is_plausible && cast(texts, TypeId::kString, type, CastMode::kTry, settings)->null_count() == 0)
      return type;
  }
  return TypeId::kString;
}

}  // namespace

bool matches_glob(const std::string& pattern, const std::string& name) {
  const size_t close = pattern.find('}');
  const size_t open = close == std::string::npos ? close : pattern.rfind('{', close);
  if (open == std::string::npos) return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  return std::ranges::any_of(
      split(std::string_view(pattern).substr(open + 1, close - open - 1), ','), [&](std::string_view choice) {
        return matches_glob(pattern.substr(0, open).append(choice).append(pattern, close + 1), name);
      });
}

struct FileListing::Search {
  const IsKnown& is_known;
  FolderWatcher* watcher;
  std::vector<FileInfo> found;

  bool wants(const std::string& path, Instant latest) const {
    return !is_hidden(file_name(path)) && !is_known(path, latest);
  }
};

FileListing::FileListing(Storage& storage, std::vector<std::string> paths, const Options& options,
                         const Settings& settings)
    : storage_(storage),
      paths_(std::move(paths)),
      name_filter_(options.get("pathGlobFilter")),
      base_path_(options.get("basePath").transform(normalize_path)),
      is_recursive_(options.get_boolean("recursiveFileLookup", false)),
      modified_before_(time_option(options, "modifiedBefore", settings)),
      modified_after_(time_option(options, "modifiedAfter", settings)) {}

bool FileListing::follows_sink_log() const {
  return paths_.size() == 1 && storage_.stat(sink_log_folder(paths_[0]));
}

void FileListing::check_paths() const {
  for (const std::string& path : paths_) {
    if (!expand(path).empty()) continue;
    throw analysis_error("PATH_NOT_FOUND", fmt::format("Path does not exist: {}.", qualified_path(path)),
                         {{"path", qualified_path(path)}});
  }
}

std::vector<FileInfo> FileListing::find_new(const IsKnown& is_known, FolderWatcher* watcher) {
  Search search{is_known, watcher};
  if (watcher != nullptr && search_in_one_listing(search)) return std::move(search.found);
  if (follows_sink_log()) {
    FileLog log(storage_, sink_log_folder(paths_[0]));
    for (const Json& entry : log.read_from(next_sink_batch_)) {
      FileInfo file = parse_sink_entry(entry, log);
      if (passes_filter(file) && !is_known(file.path, file.modified)) search.found.push_back(std::move(file));
    }
    next_sink_batch_ = log.latest().value_or(-1) + 1;
    return std::move(search.found);
  }
  for (const std::string& pattern : paths_) {
    for (const auto& [path, latest] :
         is_pattern(pattern) ? expand(pattern, watcher) : std::vector{Match{pattern}}) {
      const auto entry = is_known(path, latest) ? std::nullopt : storage_.stat(path);
      if (entry && (entry->is_folder || !is_hidden(file_name(path)))) visit(*entry, search);
    }
  }
  return std::move(search.found);
}

std::vector<DataFile> FileListing::find_all() const {
  FileListing fresh = *this;
  fresh.next_sink_batch_ = 0;
  std::vector<DataFile> files;
  for (FileInfo& file : fresh.find_new([](const std::string&, Instant) { return false; })) {
    PartitionValues partition = partition_of(file.path);
    if (file.size > 0) files.push_back({std::move(file), std::move(partition)});
  }
  return files;
}

PartitionValues FileListing::partition_of(const std::string& path) const {
  if (is_recursive_) return {};
  if (base_path_ && is_inside(path, *base_path_))
    return parse_partition_folders(path.substr(base_path_->size()));
  for (const std::string& root : paths_) {
    if (is_inside(path, root)) return parse_partition_folders(path.substr(root.size()));
    if (!is_pattern(root)) continue;
    // Only the folders below those that the pattern matched.
    size_t end = 0;
    for (auto depth = 1 + std::ranges::count(root.substr(1), '/'); depth > 0 && end != std::string::npos;
         --depth)
      end = path.find('/', end + 1);
    if (end != std::string::npos && matches_glob(root, path.substr(0, end)))
      return parse_partition_folders(path.substr(end));
  }
  return {};
}

std::vector<FileListing::Match> FileListing::expand(const std::string& pattern,
                                                    FolderWatcher* watcher) const {
  if (storage_.stat(pattern)) return {{pattern}};
  if (!is_pattern(pattern)) return {};
  const std::string last(file_name(pattern));
  std::vector<Match> matches;
  for (const Match& folder : expand(std::string(parent_path(pattern)))) {
    for (Match& child : children_of(folder.path, watcher)) {
      const std::string name(file_name(child.path));
      if (name == last || (!is_hidden(name) && matches_glob(last, name))) matches.push_back(std::move(child));
    }
  }
  return matches;
}

std::vector<FileListing::Match> FileListing::children_of(const std::string& folder,
                                                         FolderWatcher* watcher) const {
  std::vector<Match> children;
  if (is_object_path(folder)) {
    for (FileInfo& child : storage_.list(folder)) children.push_back({std::move(child.path), child.modified});
  } else if (const auto entry = storage_.stat(folder)) {
    for (const std::string& name : names_in(folder, watcher))
      children.push_back({join_path(folder, name), entry->modified});
  }
  return children;
}

void FileListing::visit(const FileInfo& entry, Search& search) const {
  if (!entry.is_folder) {
    if (passes_filter(entry)) search.found.push_back(entry);
    return;
  }
  if (is_object_path(entry.path)) {  // where sizes and times come with the names
    for (const FileInfo& child : storage_.list(entry.path)) visit_child(child, search);
    return;
  }
  for (const std::string& name : names_in(entry.path, search.watcher)) {
    const std::string path = join_path(entry.path, name);
    if (const auto child = search.wants(path, entry.modified) ? storage_.stat(path) : std::nullopt)
      visit_child(*child, search);
  }
}

void FileListing::visit_child(const FileInfo& child, Search& search) const {
  if (search.wants(child.path, child.modified) &&
      (!child.is_folder || is_recursive_ || file_name(child.path).contains('=')))
    visit(child, search);
}

// A stream looks again and again, and in a plain folder of objects one listing tells it everything.
bool FileListing::search_in_one_listing(Search& search) const {
  const std::string& folder = paths_.front();
  if (paths_.size() > 1 || !is_object_path(folder) || is_pattern(folder) || next_sink_batch_ > 0)
    return false;
  const std::vector<FileInfo> children = storage_.list(folder);
  if (children.empty() || std::ranges::contains(children, sink_log_folder(folder), &FileInfo::path))
    return false;
  for (const FileInfo& child : children) visit_child(child, search);
  return true;
}

std::vector<std::string> FileListing::names_in(const std::string& folder, FolderWatcher* watcher) const {
  return watcher != nullptr ? watcher->list_names(folder) : storage_.list_names(folder);
}

bool FileListing::passes_filter(const FileInfo& file) const {
  return (!name_filter_ || matches_glob(*name_filter_, std::string(file_name(file.path)))) &&
         (!modified_before_ || file.modified < *modified_before_) &&
         (!modified_after_ || file.modified > *modified_after_);
}

Schema with_partition_columns(const Schema& content, bool is_users, const std::vector<DataFile>& files,
                              const Settings& settings) {
  if (files.empty()) return content;
  const PartitionValues& first = files.front().partition;
  for (const DataFile& file : files) {
    if (std::ranges::equal(file.partition, first, equals_ignoring_case, &PartitionValue::column,
                           &PartitionValue::column))
      continue;
    throw Error(
        ErrorKind::kRuntime, "CONFLICTING_PARTITION_COLUMN_NAMES",
        fmt::format(
            "Conflicting partition column names detected: {} and {} are not in the same partition folders.",
            files.front().info.path, file.info.path));
  }
  const bool infers_types = settings.boolean("spark.sql.sources.partitionColumnTypeInference.enabled");
  Schema partition;
  for (size_t i = 0; i < first.size(); ++i) {
    if (const auto given = find_field(content, first[i].column); given && is_users) {
      partition.push_back(content[*given]);
    } else {
      partition.push_back(
          {first[i].column, infers_types ? infer_partition_type(files, i, settings) : TypeId::kString});
    }
  }
  Schema schema = content;
  std::erase_if(schema, [&](const Field& field) { return find_field(partition, field.name).has_value(); });
  schema.append_range(partition);
  return schema;
}

}  // namespace headrace
