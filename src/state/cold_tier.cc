#include "state/cold_tier.h"

#include <algorithm>

#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>

#include "common/cancellation.h"

namespace headrace {
namespace {

constexpr int64_t kMaxCacheBytes = int64_t{1} << 30;

void check(const rocksdb::Status& status) {
  if (status.ok()) return;
  throw Error(ErrorKind::kSpark, status.IsCorruption() ? "HEADRACE_DAMAGED_FILE" : "HEADRACE_IO_ERROR",
              fmt::format("The state store failed: {}", status.ToString()));
}

// A key of the expiry index is the table and the time, both in an order-keeping form, then the stored key.
constexpr size_t kExpiryPrefixBytes = sizeof(TableId) + sizeof(int64_t);

std::string expiry_prefix(TableId table, int64_t expiry) {
  std::string prefix;
  append_raw(prefix, std::byteswap(table));
  append_raw(prefix, std::byteswap(static_cast<uint64_t>(expiry) ^ uint64_t{1} << 63));
  return prefix;
}

// Sorts records by key, and keeps the last of those with one key.
void sort_keeping_latest(std::vector<Record>& records) {
  struct Entry {
    uint64_t prefix;
    size_t position;
  };
  std::vector<Entry> entries(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    uint64_t prefix = 0;
    records[i].key.copy(reinterpret_cast<char*>(&prefix), sizeof prefix);
    entries[i] = {std::byteswap(prefix), i};
  }
  std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    const int order = records[a.position].key.compare(records[b.position].key);
    return order != 0 ? order < 0 : a.position > b.position;
  });
  std::vector<Record> latest;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Record& record = records[entries[i].position];
    if (i == 0 || entries[i].prefix != entries[i - 1].prefix || record.key != latest.back().key)
      latest.push_back(record);
  }
  records = std::move(latest);
}

}  // namespace

struct ColdTier::Database {
  Database(const std::filesystem::path& folder, MemoryBudget& memory) : cache_memory(memory) {
    cache_memory.resize(std::min(memory.limit() / 8, kMaxCacheBytes));
    rocksdb::BlockBasedTableOptions table;
    table.block_cache = rocksdb::NewLRUCache(cache_memory.bytes());
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    // Filters and indexes are read in parts and through the cache, so that it bounds them too.
    table.cache_index_and_filter_blocks = true;
    table.partition_filters = true;
    table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
    options.compression = rocksdb::kLZ4Compression;
    options.create_if_missing = true;
    options.create_missing_column_families = true;
    options.info_log_level = rocksdb::WARN_LEVEL;
    options.stats_dump_period_sec = 0;

    std::filesystem::create_directories(folder);
    std::vector<rocksdb::ColumnFamilyHandle*> handles;
    check(rocksdb::DB::Open(
        options, folder, {{rocksdb::kDefaultColumnFamilyName, options}, {"expiry", options}}, &handles, &db));
    rows.reset(handles[0]);
    expiry.reset(handles[1]);
  }

  MemoryReservation cache_memory;
  rocksdb::Options options;
  std::unique_ptr<rocksdb::DB> db;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> rows;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> expiry;
};

ColdTier::ColdTier(std::filesystem::path folder, MemoryBudget& memory)
    : folder_(std::move(folder)), memory_(memory) {}

ColdTier::~ColdTier() {
  database_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void ColdTier::open() {
  if (!database_) database_ = std::make_unique<Database>(folder_, memory_);
}

void ColdTier::feed(std::span<const ChangelogSection> sections, std::span<const TableSummary> tables,
                    const std::stop_token& stop) {
  open();
  std::vector<Record> records;
  for (const ChangelogSection& section : sections) {
    for (std::string_view bytes = section.records; !bytes.empty();) records.push_back(take_record(bytes));
  }
  if (records.empty()) return;
  sort_keeping_latest(records);

  const std::string rows_path = folder_ / "rows.feed", expiry_path = folder_ / "expiry.feed";
  std::filesystem::remove(rows_path);  // left by a cancelled feed, it might be linked into the database
  std::filesystem::remove(expiry_path);
  rocksdb::SstFileWriter rows({}, database_->options, database_->rows.get(), false);
  check(rows.Open(rows_path));
  std::vector<std::string> expiring;
  for (auto [key, value] : records) {
    throw_if_cancelled(stop);
    check(value.empty() ? rows.Delete(key) : rows.Put(key, value));
    if (const int64_t expiry = value.empty() ? kNever : take_expiry(value); expiry != kNever) {
      expiring.push_back(expiry_prefix(table_of(key), expiry).append(key));
    }
  }
  check(rows.Finish());
  rocksdb::IngestExternalFileOptions moving;
  moving.move_files = true;
  std::vector<rocksdb::IngestExternalFileArg> files = {{database_->rows.get(), {rows_path}, moving}};

  const auto has_evicted = [](const TableSummary& table) { return table.evicted_through.has_value(); };
  if (!expiring.empty() || std::ranges::any_of(tables, has_evicted)) {
    std::ranges::sort(expiring);
    rocksdb::SstFileWriter index({}, database_->options, database_->expiry.get(), false);
    check(index.Open(expiry_path));
    for (const std::string& key : expiring) check(index.Put(key, {}));
    for (const TableSummary& table : tables) {
      if (!has_evicted(table)) continue;
      check(index.DeleteRange(expiry_prefix(table.id, INT64_MIN),
                              expiry_prefix(table.id, *table.evicted_through + 1)));
    }
    check(index.Finish());
    files.push_back({database_->expiry.get(), {expiry_path}, moving});
  }
  check(database_->db->IngestExternalFiles(files));
}

void ColdTier::capture(const std::function<void(const std::filesystem::path&)>& use) {
  open();
  const std::filesystem::path copy = folder_ / "capture";
  std::filesystem::remove_all(copy);
  rocksdb::Checkpoint* created = nullptr;
  check(rocksdb::Checkpoint::Create(database_->db.get(), &created));
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(created);
  check(checkpoint->CreateCheckpoint(copy));
  use(copy);
  std::filesystem::remove_all(copy);
}

void ColdTier::get(std::span<const std::string> keys, const Found& found) const {
  const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
  std::vector<rocksdb::PinnableSlice> values(keys.size());
  std::vector<rocksdb::Status> statuses(keys.size());
  database_->db->MultiGet({}, database_->rows.get(), keys.size(), slices.data(), values.data(),
                          statuses.data());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (statuses[i].IsNotFound()) continue;
    check(statuses[i]);
    found({keys[i], values[i].ToStringView()});
  }
}

void ColdTier::scan(TableId table, const Found& found) const {
  const std::unique_ptr<rocksdb::Iterator> row(database_->db->NewIterator({}, database_->rows.get()));
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    if (table_of(row->key().ToStringView()) == table)
      found({row->key().ToStringView(), row->value().ToStringView()});
  }
  check(row->status());
}

std::vector<std::string> ColdTier::expiring(TableId table, int64_t after, int64_t through) const {
  const std::string end = expiry_prefix(table, through + 1);
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> entry(
      database_->db->NewIterator(options, database_->expiry.get()));
  std::vector<std::string> keys;
  for (entry->Seek(expiry_prefix(table, after + 1)); entry->Valid(); entry->Next()) {
    keys.emplace_back(entry->key().ToStringView().substr(kExpiryPrefixBytes));
  }
  check(entry->status());
  return keys;
}

}  // namespace headrace
