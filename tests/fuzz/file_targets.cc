#include <map>
#include <ranges>

#include <arrow/util/compression.h>
#include <fmt/format.h>

#include "common/bytes.h"
#include "common/text.h"
#include "delta/deletion_vector.h"
#include "formats/parquet_footer.h"
#include "formats/snappy.h"
#include "sandbox.h"
#include "sql/parser.h"
#include "streaming/inspection/checkpoint_report.h"
#include "targets.h"

namespace headrace::fuzz {
namespace {

// The first line has options, as in "header=true|sep=;". With the option "schema" nothing is inferred.
void read_file(const char* format, std::string_view input) {
  const auto [options, content] = split_first_line(input);
  DataSource source{format, {"/file"}};
  for (const std::string_view option : split(options, '|')) {
    const size_t equals = option.find('=');
    if (equals == std::string_view::npos) continue;
    if (option.starts_with("schema=")) {
      source.schema = parse_ddl_schema(option.substr(equals + 1));
    } else {
      source.options.set(option.substr(0, equals), option.substr(equals + 1));
    }
  }
  const Sandbox box;
  box.storage.put("/file", content);
  box.session->collect(box.session->read(source));
}

std::string parquet_file(std::string_view columns, const std::string& compression = "snappy") {
  const Sandbox box;
  box.session->write(run_sql(*box.session, fmt::format("SELECT {} FROM range(0, 40, 1, 1)", columns)),
                     {"parquet", {"/rows"}, {{"compression", compression}}}, SaveMode::kAppend);
  return box.storage.read(box.storage.list("/rows").back().path).value();
}

// Files into sessions, and those into files: it has a source's log, a sink's log and state of two tables.
void run_stream(const Sandbox& box) {
  box.session->set("spark.sql.streaming.stateStore.minDeltasForSnapshot", "2");
  box.run_stream({"json", {"/in"}, {{"maxFilesPerTrigger", "1"}}, parse_ddl_schema("k string, t timestamp")},
                 "10 seconds",
                 "SELECT k, count(*) AS n FROM events GROUP BY k, session_window(t, '5 seconds')",
                 {"json", {"/stream/out"}, {{"checkpointLocation", "/stream/checkpoint"}}});
}

void add_input(const Sandbox& box, int files) {
  for (int i = 0; i < files; ++i)
    box.storage.put(fmt::format("/in/{}", i), fmt::format(R"({{"k":"k{}","t":{}}})", i % 2, i * 20));
}

using Files = std::map<std::string, std::string>;

void gather_files(Storage& storage, const std::string& folder, Files& files) {
  for (const FileInfo& child : storage.list(folder)) {
    if (child.is_folder) {
      gather_files(storage, child.path, files);
    } else {
      files[child.path] = storage.read(child.path).value();
    }
  }
}

// As a crash just before the last commit leaves them.
const Files& stream_files() {
  static const Files kFiles = [] {
    const Sandbox box;
    add_input(box, 2);
    run_stream(box);
    Files files;
    box.storage.remove(box.storage.list("/stream/checkpoint/commits").back().path);
    gather_files(box.storage, "/stream", files);
    return files;
  }();
  return kFiles;
}

constexpr std::array kDeltaCheckpointFiles = {
    "/table/_delta_log/00000000000000000002.checkpoint.parquet",
    "/table/_delta_log/_last_checkpoint",
};

// A table that has only a checkpoint left of its log. That is plain Parquet, as checksums would stop every
// mutation at the door.
const Files& checkpointed_table() {
  static const Files kFiles = [] {
    const Sandbox box;
    box.run(
        "CREATE TABLE delta.`/table` (id LONG, p STRING) USING delta PARTITIONED BY (p) TBLPROPERTIES "
        "(delta.checkpointInterval = 2, delta.enableDeletionVectors = true, "
        "delta.checkpoint.writeStatsAsStruct = true)");
    box.run("INSERT INTO delta.`/table` VALUES (1, 'a'), (2, 'a'), (5, NULL)");
    box.run("DELETE FROM delta.`/table` WHERE id = 1");
    box.session->write(box.session->read({"parquet", {kDeltaCheckpointFiles[0]}}),
                       {"parquet", {"/plain"}, {{"compression", "none"}}}, SaveMode::kAppend);
    Files files;
    gather_files(box.storage, "/table", files);
    std::erase_if(files, [](const auto& file) { return file.first.ends_with(".json"); });
    files[kDeltaCheckpointFiles[0]] = box.storage.read(box.storage.list("/plain").back().path).value();
    return files;
  }();
  return kFiles;
}

std::unique_ptr<arrow::util::Codec> snappy_library() {
  return unwrap(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
}

}  // namespace

void parse_csv(std::string_view input) { read_file("csv", input); }

void parse_json(std::string_view input) { read_file("json", input); }

// After the byte "L" the file is padded before its footer, as a large file takes another path.
void parse_parquet(std::string_view input) {
  constexpr size_t kTailBytes = 8;  // the footer's size, and the magic
  if (input.size() <= kTailBytes) throw damaged_file("/file", "it is too short.");
  std::string file(input.substr(1));
  const size_t footer_bytes = kTailBytes + load<uint32_t>(&file[file.size() - kTailBytes]);
  if (input[0] == 'L' && footer_bytes <= file.size())
    file.insert(file.size() - footer_bytes, kSmallParquetBytes, '\0');
  const Sandbox box;
  box.storage.put("/file", file);
  box.run("SELECT * FROM parquet.`/file` LIMIT 10000");  // a few bytes can stand for billions of rows
}

std::vector<std::string> parquet_seeds() {
  std::vector<std::string> seeds;
  for (const char* columns :
       {"id, nullif(id % 3, 0) AS n, repeat('ab', nullif(id % 4, 1)) AS s",
        "id / 4 AS d, int(id) AS i, id > 9 AS b",
        "timestamp_seconds(id) AS t, CAST(id AS DECIMAL(20, 2)) AS m",
        "array(id, NULL) AS a, map(id, struct('x')) AS m", "parse_json(string(id)) AS v"}) {
    seeds.push_back("S" + parquet_file(columns, "none"));
    seeds.push_back("L" + parquet_file(columns));
  }
  return seeds;
}

// The first commit of a table that has the data file a.parquet, whose size SIZE stands for.
void parse_delta_log(std::string_view input) {
  static const std::string kData = parquet_file("id, string(id) AS s, struct(id AS x) AS n");
  const Sandbox box;
  box.storage.put("/table/a.parquet", kData);
  std::string commit(input);
  if (const size_t size = commit.find("SIZE"); size != std::string::npos)
    commit.replace(size, 4, std::to_string(kData.size()));
  box.storage.put("/table/_delta_log/00000000000000000000.json", commit);
  for (const char* sql :
       {"DESCRIBE HISTORY delta.`/table`", "DESCRIBE DETAIL delta.`/table`", "SELECT * FROM delta.`/table`",
        "SELECT count(*) FROM delta.`/table` WHERE id > 3", "DELETE FROM delta.`/table` WHERE id = 5"})
    box.run(sql);
}

// A byte picks the checkpoint or its hint, and the rest replaces it. The commits lead to the next checkpoint.
void parse_delta_checkpoint(std::string_view input) {
  if (input.empty()) return;
  const Sandbox box;
  for (const auto& [path, content] : checkpointed_table()) box.storage.put(path, content);
  box.storage.put(kDeltaCheckpointFiles[static_cast<uint8_t>(input[0]) % kDeltaCheckpointFiles.size()],
                  input.substr(1));
  for (const char* sql :
       {"SELECT * FROM delta.`/table` WHERE id > 1", "DELETE FROM delta.`/table` WHERE id = 5",
        "INSERT INTO delta.`/table` VALUES (3, 'b')"})
    box.run(sql);
}

std::vector<std::string> delta_checkpoint_seeds() {
  std::vector<std::string> seeds;
  seeds.reserve(kDeltaCheckpointFiles.size());
  for (const char* path : kDeltaCheckpointFiles)
    seeds.push_back(static_cast<char>(seeds.size()) + checkpointed_table().at(path));
  return seeds;
}

// A byte says whether the rest is a vector's file or its bare bitmap, which no checksum then shields.
void parse_deletion_vector(std::string_view input) {
  if (input.empty()) return;
  const std::string_view bytes = input.substr(1);
  std::optional<delta::RowSet> rows;
  if (input[0] == 'f') {
    constexpr int64_t kFraming = 9;
    LocalStorage storage(std::make_shared<CrashingFileSystem>());
    storage.put("/vector", bytes);
    const delta::DeletionVector vector{"p", "file:///vector", 1, std::ssize(bytes) - kFraming, 100};
    rows = delta::read_vector(vector, storage, "/");
  } else {
    rows = delta::RowSet::parse(bytes);
  }
  if (!rows) throw damaged_file("/vector", "it is no bitmap.");
  rows->pick(0, 70'000, false);
  (*rows + *rows).serialize();
}

std::vector<std::string> deletion_vector_seeds() {
  std::vector<std::string> seeds;
  for (const int64_t stride : {int64_t{1}, int64_t{7}, int64_t{5000}, int64_t{1} << 27}) {
    delta::RowSet rows;
    for (int64_t i = 0; i < 100; ++i) rows.insert(i * stride);
    seeds.push_back("b" + rows.serialize());
    LocalStorage storage(std::make_shared<CrashingFileSystem>());
    delta::write_vectors({&rows, 1}, storage, "/table");
    seeds.push_back("f" + storage.read(storage.list("/table").front().path).value());
  }
  return seeds;
}

// What is accepted, the library must read alike.
void parse_snappy(std::string_view input) {
  constexpr size_t kMostBytes = 1 << 20;
  const size_t size = std::min(snappy_size(input).value_or(0), kMostBytes);
  std::vector<char> ours(size + kSnappySlack);
  if (!decompress_snappy(input, {ours.data(), size})) throw damaged_file("/block", "it is not Snappy.");
  std::vector<uint8_t> theirs(size + 1);
  const auto decoded = snappy_library()->Decompress(std::ssize(input), arrow::Buffer(input).data(),
                                                    std::ssize(theirs), theirs.data());
  if (!decoded.ok() || std::memcmp(ours.data(), theirs.data(), size) != 0)
    throw internal_error("The library reads this block differently.");
}

std::vector<std::string> snappy_seeds() {
  std::vector<std::string> seeds;
  for (const std::string& text : read_corpus("delta_log")) {
    const arrow::Buffer bytes(text);
    std::vector<uint8_t> block(snappy_library()->MaxCompressedLen(bytes.size(), bytes.data()));
    block.resize(
        unwrap(snappy_library()->Compress(bytes.size(), bytes.data(), std::ssize(block), block.data())));
    seeds.emplace_back(std::from_range, block);
  }
  return seeds;
}

// A byte picks one of a stream's files, and the rest replaces it. The stream is then inspected and resumed.
void parse_checkpoint(std::string_view input) {
  if (input.empty()) return;
  const Sandbox box;
  const size_t replaced = static_cast<uint8_t>(input[0]) % stream_files().size();
  for (const auto& [index, file] : std::views::enumerate(stream_files()))
    box.storage.put(file.first, index == replaced ? input.substr(1) : std::string_view(file.second));
  add_input(box, 3);
  verify_checkpoint("/stream/checkpoint", box.storage);
  run_stream(box);
  show_checkpoint("/stream/checkpoint", box.machine.runtime);
  box.run("SELECT * FROM json.`/stream/out`");
}

std::vector<std::string> checkpoint_seeds() {
  std::vector<std::string> seeds;
  for (const auto& [path, content] : stream_files())
    seeds.push_back(static_cast<char>(seeds.size()) + content);
  return seeds;
}

}  // namespace headrace::fuzz
