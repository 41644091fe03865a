#include "connectors/file_log.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/format_version.h"
#include "common/text.h"
#include "common/untrusted_json.h"
#include "storage/path.h"

namespace headrace {
namespace {

constexpr std::string_view kCompactSuffix = ".compact";
constexpr int64_t kFirstInterval = 10;
constexpr int64_t kMaxInterval = 2560;  // bounds the number of small files that a reader opens

}  // namespace

FileLog::FileLog(Storage& storage, std::string folder) : storage_(storage), folder_(std::move(folder)) {
  list();
}

void FileLog::list() {
  const std::vector<std::string> names = storage_.list_names(folder_);
  plain_.clear();
  compact_.clear();
  for (const std::string& name : names) {
    const bool is_compact = name.ends_with(kCompactSuffix);
    const auto batch = parse_integer(name.substr(0, name.size() - (is_compact ? kCompactSuffix.size() : 0)));
    if (batch >= 0) (is_compact ? compact_ : plain_).insert(*batch);
  }
}

std::optional<int64_t> FileLog::latest() const {
  const auto last = [](const std::set<int64_t>& batches) {
    return batches.empty() ? std::nullopt : std::optional(*batches.rbegin());
  };
  return std::max(last(plain_), last(compact_));
}

std::vector<Json> FileLog::read_from(int64_t first) const {
  std::vector<Json> lines;
  for (const std::string& path : paths_from(first)) {
    const std::string body = read_body(path);
    for (const std::string_view line : split(body, '\n')) {
      if (trim(line).empty()) continue;
      try {
        lines.push_back(parse_log_json(line));
      } catch (const Json::exception& error) {
        throw damaged_file(path, error.what());
      }
    }
  }
  return lines;
}

void FileLog::append(int64_t batch, const std::vector<Json>& lines) {
  // A run that was being replaced may have logged one more batch since the folder was listed.
  if (batch != latest().value_or(-1) + 1) list();
  const int64_t every = interval();
  // After a gap, as when a query moves to a new output folder, readers need a compact file to start from.
  const bool is_compact = (batch + 1) % every == 0 || batch != latest().value_or(-1) + 1;
  std::string text(kLogVersionLine);
  if (is_compact) {
    for (const std::string& path : paths_from(0)) text += read_body(path);
  }
  for (const Json& line : lines) text.append("\n").append(to_text(line));
  if (latest() >= batch || !storage_.put_if_absent(path_of(batch, is_compact), text)) {
    throw Error(ErrorKind::kSpark, "CONCURRENT_STREAM_LOG_UPDATE",
                fmt::format("Concurrent update to the log {}. Multiple streaming jobs detected for batch {}.",
                            folder_, batch));
  }
  (is_compact ? compact_ : plain_).insert(batch);
  if (is_compact) tidy(every);
}

std::string FileLog::path_of(int64_t batch, bool is_compact) const {
  return fmt::format("{}/{}{}", folder_, batch, is_compact ? kCompactSuffix : "");
}

std::vector<std::string> FileLog::paths_from(int64_t first) const {
  std::vector<std::string> paths;
  if (!compact_.empty() && *compact_.rbegin() >= first) {
    paths.push_back(path_of(*compact_.rbegin(), true));
    first = *compact_.rbegin() + 1;
  }
  for (int64_t batch = first; batch <= latest(); ++batch) {
    if (!plain_.contains(batch) && !storage_.stat(path_of(batch, false))) {
      throw damaged_file(folder_, fmt::format("the entry of batch {} is missing.", batch));
    }
    paths.push_back(path_of(batch, false));
  }
  return paths;
}

// Each line, with the line break before it.
std::string FileLog::read_body(const std::string& path) const {
  const auto text = storage_.read(path);
  if (!text) throw damaged_file(path, "it has disappeared.");
  return std::string(log_entry_body(*text, path));
}

// As Spark derives it when it opens a log.
int64_t FileLog::interval() const {
  if (compact_.empty()) return kFirstInterval;
  const int64_t last = *compact_.rbegin();
  if (compact_.size() > 1) return last - *std::next(compact_.rbegin());
  int64_t divisor = std::min(kFirstInterval, last + 1);
  while ((last + 1) % divisor != 0) ++divisor;
  return divisor;
}

// Keeps the last two intervals, for readers that are under way.
void FileLog::tidy(int64_t interval) {
  const int64_t last = *compact_.rbegin();
  const int64_t oldest = last - 2 * interval;
  const auto remove = [&](int64_t batch, bool is_compact) {
    storage_.remove(path_of(batch, is_compact));
    (is_compact ? compact_ : plain_).erase(batch);
  };
  // Dropping the middle one of three compact files is what doubles the interval.
  if (2 * interval <= kMaxInterval && (last + 1) % (2 * interval) == 0 && compact_.contains(oldest))
    remove(last - interval, true);
  while (*compact_.begin() < oldest) remove(*compact_.begin(), true);
  while (!plain_.empty() && *plain_.begin() < oldest) remove(*plain_.begin(), false);
}

std::string sink_log_folder(const std::string& output) { return join_path(output, "_spark_metadata"); }

Json make_sink_entry(const FileInfo& file) {
  constexpr int64_t kLocalBlockSize = 32 << 20;
  return {{"path", path_to_uri(file.path)},
          {"size", file.size},
          {"isDir", false},
          {"modificationTime", epoch_millis(file.modified)},
          {"blockReplication", 1},
          {"blockSize", kLocalBlockSize},
          {"action", "add"}};
}

FileInfo parse_sink_entry(const Json& entry, const FileLog& log) {
  try {
    return {uri_to_path(entry.at("path").get<std::string>()), entry.at("size").get<int64_t>(),
            Instant(Millis(entry.at("modificationTime").get<int64_t>()))};
  } catch (const Json::exception& error) {
    throw damaged_file(log.folder(), error.what());
  }
}

}  // namespace headrace
