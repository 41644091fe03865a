#include "state/cold_tier.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <tuple>

#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>

#include "common/cancellation.h"
#include "common/sorting_prefix.h"
#include "state/record_sorting.h"
#include "state/unsynced_env.h"

namespace headrace {
namespace {

// Only scans of the expiry index use the block cache.
constexpr int64_t kCacheBytes = 8 << 20;
// What compactions and feeds take while they run.
constexpr int64_t kMostWorkingBytes = 256 << 20;
// Past this and twice what the live tables need, the manifest is written anew.
constexpr uint64_t kManifestBytes = 64 << 10;

rocksdb::Options make_options(rocksdb::Env& env) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(kCacheBytes, 2);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Look-ups fill no cache, so a filter or index that left it would be read again for each. They stay with
  // their tables instead, at under two bytes a row, and count against the budget.
  table.cache_index_and_filter_blocks = false;

  table.block_restart_interval = 8;

  rocksdb::Options options;
  options.env = &env;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.compression = rocksdb::kNoCompression;  // a look-up would spend most of its time decompressing
  // Keys are spread evenly, so every feed overlaps everything. Runs therefore pile up, each on a level of its
  // own, and are merged by size; levelled compaction would rewrite the whole state for each.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.num_levels = 32;
  options.level0_file_num_compaction_trigger = 12;
  options.compaction_options_universal.size_ratio = 20;
  // Every snapshot has a copy of the manifest, which by default keeps a gigabyte of history.
  options.max_manifest_file_size = kManifestBytes;
  options.max_manifest_space_amp_pct = 100;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.stats_dump_period_sec = 0;
  options.db_host_id.clear();
  return options;
}

// A key of the expiry index is the table and the time, both in an order-keeping form, then the stored key.
constexpr size_t kExpiryPrefixBytes = sizeof(TableId) + sizeof(int64_t);

std::string expiry_prefix(TableId table, int64_t expiry) {
  std::string prefix;
  append_raw(prefix, std::byteswap(table));
  append_raw(prefix, std::byteswap(static_cast<uint64_t>(expiry) ^ uint64_t{1} << 63));
  return prefix;
}

// The index entries of the records that expire, in order. They point into `storage`.
std::vector<Record> index_by_expiry(std::vector<Record> records, std::string& storage) {
  std::vector<std::tuple<TableId, int64_t, size_t>> expiring;
  for (size_t position = 0; position < records.size(); ++position) {
    auto [key, value] = records[position];
    if (const int64_t expiry = value.empty() ? kNever : take_expiry(value); expiry != kNever) {
      expiring.emplace_back(table_of(key), expiry, position);
    }
  }
  std::ranges::sort(expiring);
  for (const auto& [table, expiry, position] : expiring) {
    append_varint(storage, kExpiryPrefixBytes + records[position].key.size());
    storage.append(expiry_prefix(table, expiry)).append(records[position].key);
  }
  records.clear();
  for (std::string_view rest = storage; !rest.empty();) records.push_back({take_sized(rest)});
  return records;
}

// For copy_from(), which makes the expiry index anew. A scan opens every table of level 0, and of each other
// level the first that ends at or after its start.
std::map<std::string, SlotSet> slots_needing_tables(rocksdb::DB& db) {
  std::vector<rocksdb::LiveFileMetaData> tables;
  db.GetLiveFilesMetaData(&tables);
  std::ranges::sort(tables, {}, &rocksdb::LiveFileMetaData::smallestkey);
  std::map<std::string, SlotSet> needing;
  std::map<int, Slot> reached;  // by level
  for (const rocksdb::LiveFileMetaData& table : tables) {
    if (table.column_family_name != rocksdb::kDefaultColumnFamilyName) {
      needing[table.relative_filename] = {};
    } else if (table.level > 0) {
      const Slot last = slot_of(table.largestkey);
      needing[table.relative_filename] = {{{std::exchange(reached[table.level], last), last}}};
    }
  }
  return needing;
}

}  // namespace

struct ColdTier::Database {
  Database(const std::filesystem::path& folder, MemoryBudget& memory, std::atomic<bool>& has_seen_damage)
      : has_seen_damage(has_seen_damage),
        working_bytes(std::min(memory.limit() / 8, kMostWorkingBytes)),
        reserved(memory) {
    std::filesystem::create_directories(folder);
    std::vector<rocksdb::ColumnFamilyHandle*> handles;
    check(rocksdb::DB::Open(
        options, folder, {{rocksdb::kDefaultColumnFamilyName, options}, {"expiry", options}}, &handles, &db));
    rows.reset(handles[0]);
    expiry.reset(handles[1]);
    measure();
  }

  // `incoming` bytes are about to be fed. A small state claims little, since a server may have many.
  void measure(int64_t incoming = 0) {
    constexpr int64_t kWorkingPerStoredByte = 8;
    uint64_t stored = 0;
    db->GetAggregatedIntProperty(rocksdb::DB::Properties::kTotalSstFilesSize, &stored);
    uint64_t filters_and_indexes = 0;
    db->GetAggregatedIntProperty(rocksdb::DB::Properties::kEstimateTableReadersMem, &filters_and_indexes);
    reserved.resize(
        std::min(working_bytes, kWorkingPerStoredByte * (static_cast<int64_t>(stored) + incoming)) +
        static_cast<int64_t>(filters_and_indexes));
  }

  void check(const rocksdb::Status& status) const {
    if (status.ok()) return;
    if (!status.IsCorruption()) {
      // After a failure in its background, RocksDB takes writes again only if the disk was full.
      const bool is_lasting = status.severity() >= rocksdb::Status::kHardError && !status.IsNoSpace();
      const std::string message = fmt::format("The state store failed: {}", status.ToString());
      throw is_lasting ? Error(ErrorKind::kSpark, "HEADRACE_STATE_STORE_STOPPED", message)
                       : io_error(message);
    }
    has_seen_damage = true;
    throw Error(ErrorKind::kSpark, "HEADRACE_DAMAGED_FILE",
                fmt::format("A state file is damaged. A restart looks for older files to rebuild it from. {}",
                            status.ToString()));
  }

  // Writes sorted records as a table for ingestion. An empty value is a deletion if `deletes`.
  void write_table(const std::string& path, std::span<const Record> records, bool deletes) const {
    std::filesystem::remove(path);  // left by a cancelled feed, it might be linked into the database
    rocksdb::SstFileWriter table(rocksdb::EnvOptions(), options, nullptr, false);
    check(table.Open(path));
    for (const auto& [key, value] : records)
      check(deletes && value.empty() ? table.Delete(key) : table.Put(key, value));
    check(table.Finish());
  }

  // The paths of the tables that hold some sorted records and their expiry index. Either may be empty.
  struct Tables {
    std::string rows;
    std::string expiry;
  };

  Tables write_tables(const std::string& stem, std::vector<Record> records) const {
    Tables tables;
    if (!records.empty()) write_table(tables.rows = stem + "-rows.feed", records, true);
    std::string bytes;
    const std::vector<Record> index = index_by_expiry(std::move(records), bytes);
    if (!index.empty()) write_table(tables.expiry = stem + "-expiry.feed", index, false);
    return tables;
  }

  // The index may list more than exists, so it goes in first. Its parts overlap, and so go one at a time.
  void ingest(std::span<const Tables> parts) const {
    rocksdb::IngestExternalFileOptions moving;
    moving.move_files = true;
    moving.fill_cache = false;  // or each feed leaves the blocks at its tables' ends in the cache
    std::vector<std::string> row_tables;
    for (const Tables& part : parts) {
      if (!part.expiry.empty()) check(db->IngestExternalFile(expiry.get(), {part.expiry}, moving));
      if (!part.rows.empty()) row_tables.push_back(part.rows);
    }
    if (!row_tables.empty()) check(db->IngestExternalFile(rows.get(), row_tables, moving));
  }

  void scan(rocksdb::DB& source, SlotRange slots, const Found& found) const {
    std::string first, end;
    append_raw(first, stored_key_prefix(slots.first, 0));
    append_raw(end, stored_key_prefix(slots.last + 1, 0));
    const rocksdb::Slice bound(end);
    rocksdb::ReadOptions reading;
    reading.fill_cache = false;
    if (slots.last + 1 < int{kSlots}) reading.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> row(source.NewIterator(reading));
    for (row->Seek(first); row->Valid(); row->Next())
      found({row->key().ToStringView(), row->value().ToStringView()});
    check(row->status());
  }

  std::atomic<bool>& has_seen_damage;
  int64_t working_bytes;
  MemoryReservation reserved;
  std::unique_ptr<rocksdb::Env> env = make_unsynced_env();
  rocksdb::Options options = make_options(*env);
  std::unique_ptr<rocksdb::DB> db;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> rows;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> expiry;
};

ColdTier::ColdTier(std::filesystem::path folder, MemoryBudget& memory)
    : folder_(std::move(folder)), memory_(memory) {}

ColdTier::~ColdTier() { clear(); }

void ColdTier::clear() {
  database_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
  folder_.replace_extension(std::to_string(++clearings_));  // so that what is left is never opened again
}

void ColdTier::open() {
  if (!database_) database_ = std::make_unique<Database>(folder_, memory_, has_seen_damage_);
}

void ColdTier::feed(std::span<const Changelog> changelogs, ThreadPool& threads, const std::stop_token& stop) {
  open();
  if (changelogs.empty()) return;
  database_->measure(total_size(changelogs));
  const size_t parts = sorting_parts(changelogs, memory_);
  const std::vector<SlotRange> ranges = SlotRange::divide(parts);
  std::vector<Database::Tables> tables(parts);
  threads.for_each(parts, [&](size_t part, size_t) {
    throw_if_cancelled(stop);
    std::string bytes;
    std::vector<Record> rows = latest_records(changelogs, ranges[part], bytes);
    throw_if_cancelled(stop);
    tables[part] = database_->write_tables(folder_ / std::to_string(part), std::move(rows));
  });
  database_->ingest(tables);
  forget_evicted(changelogs.back().header().tables);
  database_->measure();
}

void ColdTier::forget_evicted(std::span<const TableSummary> tables) {
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  for (const TableSummary& table : tables) {
    if (!table.evicted_through) continue;
    database_->check(database_->db->DeleteRange(unlogged, database_->expiry.get(),
                                                expiry_prefix(table.id, INT64_MIN),
                                                expiry_prefix(table.id, *table.evicted_through + 1)));
  }
}

void ColdTier::copy_from(const std::filesystem::path& database, const SlotSet& slots,
                         const std::stop_token& stop) {
  open();
  // With these it opens a table only when it reads it, and so does without the others.
  rocksdb::Options lazy = database_->options;
  lazy.paranoid_checks = false;
  lazy.skip_stats_update_on_db_open = true;
  lazy.max_open_files = 64;
  std::unique_ptr<rocksdb::DB> source;
  database_->check(rocksdb::DB::OpenForReadOnly(lazy, database, &source));

  std::vector<Database::Tables> tables;
  std::string bytes;
  const auto flush = [&] {
    throw_if_cancelled(stop);
    std::vector<Record> rows;
    for (std::string_view rest = bytes; !rest.empty();) rows.push_back(take_record(rest));
    tables.push_back(database_->write_tables(folder_ / std::to_string(tables.size()), std::move(rows)));
    bytes.clear();
  };
  for (const SlotRange range : slots.ranges) {
    database_->scan(*source, range, [&](const Record& record) {
      append_sized(bytes, record.key);
      append_sized(bytes, record.value);
      if (std::ssize(bytes) > database_->working_bytes / 8) flush();
    });
  }
  flush();
  database_->ingest(tables);
  database_->measure();
}

void ColdTier::capture(const std::function<void(const CapturedDatabase&)>& use) {
  open();
  const std::filesystem::path copy = folder_ / "capture";
  std::filesystem::remove_all(copy);
  rocksdb::Checkpoint* created = nullptr;
  database_->check(rocksdb::Checkpoint::Create(database_->db.get(), &created));
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(created);
  database_->check(checkpoint->CreateCheckpoint(copy));
  use({copy, slots_needing_tables(*database_->db)});
  std::filesystem::remove_all(copy);
}

void ColdTier::get(std::span<const std::string> keys, const Found& found) const {
  // Sorted here, where most comparisons can be of one word.
  std::vector<std::pair<uint64_t, std::string_view>> sorted;
  sorted.reserve(keys.size());
  for (const std::string& key : keys) sorted.emplace_back(sorting_prefix(key), key);
  std::ranges::sort(sorted);
  const std::vector<rocksdb::Slice> slices(std::from_range, sorted | std::views::values);
  std::vector<rocksdb::PinnableSlice> values(keys.size());
  std::vector<rocksdb::Status> statuses(keys.size());
  // Rows that are read stay in memory, so caching their blocks would gain nothing.
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  database_->db->MultiGet(options, database_->rows.get(), keys.size(), slices.data(), values.data(),
                          statuses.data(), true);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (statuses[i].IsNotFound()) continue;
    database_->check(statuses[i]);
    found({sorted[i].second, values[i].ToStringView()});
  }
}

void ColdTier::scan(SlotRange slots, const Found& found) const {
  database_->scan(*database_->db, slots, found);
}

std::string ColdTier::expiry_cursor(TableId table, int64_t time) { return expiry_prefix(table, time + 1); }

std::vector<std::string> ColdTier::expiring(std::string& cursor, int64_t through, int64_t most) const {
  const std::string end = expiry_cursor(std::byteswap(load<TableId>(cursor.data())), through);
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> entry(
      database_->db->NewIterator(options, database_->expiry.get()));
  std::vector<std::string> keys;
  for (entry->Seek(cursor); entry->Valid() && std::ssize(keys) < most; entry->Next()) {
    keys.emplace_back(entry->key().ToStringView().substr(kExpiryPrefixBytes));
  }
  cursor = entry->Valid() ? entry->key().ToString() : end;
  database_->check(entry->status());
  return keys;
}

}  // namespace headrace
