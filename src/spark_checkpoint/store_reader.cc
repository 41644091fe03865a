#include "spark_checkpoint/store_reader.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <ranges>
#include <set>

#include <absl/crc/crc32c.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <fmt/format.h>

#include "common/arrow_status.h"
#include "common/text.h"
#include "common/untrusted_json.h"
#include "spark_checkpoint/spark_files.h"
#include "spark_checkpoint/zip_archive.h"
#include "state/foreign_database.h"
#include "storage/path.h"

namespace headrace::spark {
namespace {

constexpr std::string_view kProviders = "org.apache.spark.sql.execution.streaming.state.";

// A delta, a changelog or a snapshot of the HDFS-backed store: keys and values, each after its size. A size
// of -1 deletes the key before it or, in a key's place, ends the file. A changelog may begin with a version.
class ChangeFile {
 public:
  ChangeFile(Storage& storage, const std::string& path, const StoreFormat& format)
      : file_(storage, path, format.compression) {
    if (!format.is_rocksdb || file_.peek(3) != std::string_view("\0\2v", 3)) return;
    const std::string version(read_text());
    if (version != "v3")
      throw unsupported(fmt::format("Importing the changelog {}, of version {},", path, version));
    for (const Json& earlier : parse_log_json(read_text()))
      lineage_[earlier.at("version").get<int64_t>()] = earlier.at("checkpointUniqueId");
  }

  // In checkpoint format 2, the ids of some of the versions before it.
  const std::map<int64_t, std::string>& lineage() const { return lineage_; }

  void apply(ForeignDatabase& database) {
    for (std::optional<size_t> key_size = read_size(); key_size; key_size = read_size()) {
      const std::string key(file_.read(*key_size));
      if (const std::optional<size_t> value_size = read_size()) {
        database.put(key, file_.read(*value_size));
      } else {
        database.erase(key);
      }
    }
    if (!file_.peek(1).empty()) throw MalformedBytes("it goes on after its end.");
  }

 private:
  std::string_view read_text() {
    std::string_view size = file_.read(sizeof(uint16_t));
    return file_.read(take_big_endian<uint16_t>(size));
  }

  std::optional<size_t> read_size() {
    std::string_view bytes = file_.read(sizeof(int32_t));
    const auto size = take_big_endian<int32_t>(bytes);
    if (size < -1) throw MalformedBytes("a key or value has a negative size.");
    return size == -1 ? std::nullopt : std::optional<size_t>(size);
  }

  CompressedFile file_;
  std::map<int64_t, std::string> lineage_;
};

std::string plain_name(const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.contains('/'))
    throw MalformedBytes(fmt::format("it lists a file named \"{}\".", name));
  return name;
}

class StoreReader {
 public:
  StoreReader(const StoreFormat& format, const StoreVersion& version, const Runtime& runtime)
      : format_(format),
        version_(version),
        storage_(runtime.storage),
        names_(std::from_range, storage_.list_names(version.folder)),
        scratch_(runtime.scratch / ("import-" + random_uuid())),
        memory_bytes_(std::clamp<int64_t>(
            runtime.memory.limit() / 4 / static_cast<int64_t>(runtime.threads.concurrency()), 4 << 20,
            256 << 20)) {}

  ~StoreReader() {
    std::error_code ignored;
    std::filesystem::remove_all(scratch_, ignored);
  }

  void scan(const VisitEntry& visit) const {
    std::vector<std::string> files = files_needed();
    for (const std::string& name : files) verify_checksum(name);
    const std::string origin = path_of(files.front());
    if (origin.ends_with(".zip")) {
      blaming(origin, [&] { unpack_snapshot(origin); });
      files.erase(files.begin());
    }
    ForeignDatabase database(scratch_, memory_bytes_, origin);
    for (const std::string& name : files) {
      blaming(path_of(name), [&] { ChangeFile(storage_, path_of(name), format_).apply(database); });
    }
    blaming(version_.folder, [&] {
      database.scan([&](std::string_view key, std::string_view value) {
        // RocksDB's rows follow a byte for their encoding's version.
        if (format_.is_rocksdb) {
          take_exactly(key, 1);
          if (take_big_endian<uint8_t>(value) != 0) throw MalformedBytes("a row has an unknown encoding.");
        }
        visit(key, value);
      });
    });
  }

 private:
  std::string path_of(std::string_view name) const { return join_path(version_.folder, name); }
  std::string snapshot_name(const std::string& stem) const {
    return stem + (format_.is_rocksdb ? ".zip" : ".snapshot");
  }
  std::string changes_name(const std::string& stem) const {
    return stem + (format_.is_rocksdb ? ".changelog" : ".delta");
  }

  // Oldest first. All are changes, but the first may be a snapshot.
  std::vector<std::string> files_needed() const {
    std::map<int64_t, std::string> ids;
    for (const std::string& id : version_.ids) {
      const std::string stem = fmt::format("{}_{}", version_.number, id);
      if (ids.empty() || names_.contains(snapshot_name(stem)) || names_.contains(changes_name(stem)))
        ids[version_.number] = id;
    }
    std::vector<std::string> files;
    for (int64_t number = version_.number; number > 0; --number) {
      if (!version_.ids.empty() && !ids.contains(number))
        throw damaged_file(path_of(files.back()), "it does not name the version before it.");
      const std::string stem =
          ids.empty() ? std::to_string(number) : fmt::format("{}_{}", number, ids.at(number));
      if (names_.contains(snapshot_name(stem))) {
        files.push_back(snapshot_name(stem));
        break;
      }
      const std::string path = path_of(files.emplace_back(changes_name(stem)));
      if (!names_.contains(files.back()))
        throw damaged_file(path, fmt::format("it is missing, and so is {}.", snapshot_name(stem)));
      if (!ids.empty())
        blaming(path, [&] { ids.insert_range(ChangeFile(storage_, path, format_).lineage()); });
    }
    std::ranges::reverse(files);
    return files;
  }

  // Spark 4.1 writes one beside a state file.
  void verify_checksum(const std::string& name) const {
    if (!names_.contains(name + ".crc")) return;
    const std::string path = path_of(name + ".crc");
    const auto expected = blaming(path, [&] {
      return static_cast<uint32_t>(parse_log_json(read_required(storage_, path)).at("value").get<int64_t>());
    });
    const auto file = storage_.open(path_of(name));
    absl::crc32c_t sum{0};
    for (auto piece = unwrap(file->Read(1 << 20)); piece->size() > 0; piece = unwrap(file->Read(1 << 20)))
      sum = absl::ExtendCrc32c(sum, std::string_view(*piece));
    if (sum != absl::crc32c_t{expected})
      throw damaged_file(path_of(name), fmt::format("it does not have the checksum in {}.crc.", name));
  }

  // The archive has the database's small files, and a list of its tables, which versions share.
  void unpack_snapshot(const std::string& path) const {
    std::map<std::string, std::string> files = unzip(read_required(storage_, path));
    if (!files.contains("metadata") || !files.contains("CURRENT"))
      throw MalformedBytes("it holds no database.");
    const Json metadata = parse_log_json(log_lines(files.extract("metadata").mapped())[1]);
    std::filesystem::create_directories(scratch_);
    for (const auto& [name, content] : files) {
      std::ofstream file(scratch_ / plain_name(name), std::ios::binary);
      if (!(file << content << std::flush))
        throw io_error(fmt::format("Cannot write to {}.", scratch_.string()));
    }
    for (const Json& table : metadata.value("sstFiles", Json::array())) {
      const std::string stored = path_of("SSTs/" + plain_name(table.at("dfsSstFileName")));
      const std::optional<FileInfo> found = storage_.stat(stored);
      if (!found) throw damaged_file(stored, "it is missing.");
      if (found->size != table.at("sizeBytes").get<int64_t>())
        throw damaged_file(stored, "it has another size than its snapshot says.");
      const std::string local = plain_name(table.at("localFileName"));
      // RocksDB writes to no table that exists, so the file may be a link to Spark's.
      if (!local.ends_with(".sst"))
        throw MalformedBytes(fmt::format("it lists a table named \"{}\".", local));
      storage_.download(stored, scratch_ / local);
    }
  }

  const StoreFormat& format_;
  const StoreVersion& version_;
  Storage& storage_;
  std::set<std::string> names_;
  std::filesystem::path scratch_;
  int64_t memory_bytes_;
};

}  // namespace

StoreFormat::StoreFormat(const Logs& logs) {
  const auto setting = [&](const char* name, const std::string& otherwise) {
    return logs.setting(std::string("spark.sql.streaming.stateStore.") + name, otherwise);
  };
  const std::string hdfs = fmt::format("{}HDFSBackedStateStoreProvider", kProviders);
  const std::string provider = setting("providerClass", hdfs);
  is_rocksdb = provider == fmt::format("{}RocksDBStateStoreProvider", kProviders);
  if (!is_rocksdb && provider != hdfs) throw unsupported(fmt::format("Importing the state of {}", provider));
  if (const std::string encoding = setting("encodingFormat", "unsaferow");
      !equals_ignoring_case(encoding, "unsaferow"))
    throw unsupported(fmt::format("Importing state whose encodingFormat is {}", encoding));
  if (equals_ignoring_case(setting("rowChecksum.enabled", "false"), "true"))
    throw unsupported("Importing state with rowChecksum.enabled");
  compression = parse_compression(setting("compression.codec", "lz4"));
}

void scan_store(const StoreFormat& format, const StoreVersion& version, const Runtime& runtime,
                const VisitEntry& visit) {
  StoreReader(format, version, runtime).scan(visit);
}

}  // namespace headrace::spark
