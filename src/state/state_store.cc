#include "state/state_store.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "common/free_memory.h"
#include "common/log.h"
#include "common/text.h"
#include "state/record_sorting.h"
#include "state/recovery.h"
#include "storage/path.h"

namespace headrace {
namespace {

// With fewer changes than this, waking other threads costs more than it saves.
constexpr size_t kParallelChanges = 8192;
// Rows take at most about this many times their changelog's size in memory.
constexpr int64_t kMemoryPerChangelogByte = 3;

}  // namespace

StateStore::StateStore(StateFolder folder, Epoch epoch, SnapshotPolicy policy, const Runtime& runtime,
                       BackgroundWorker& background, std::optional<Share> share)
    : folder_(std::move(folder)),
      epoch_(epoch),
      schedule_(policy),
      share_(std::move(share)),
      runtime_(runtime),
      background_(background),
      sharding_(share_ ? share_->threads : runtime.threads.concurrency()),
      cold_(runtime.scratch / ("state-" + random_uuid()), runtime.memory),
      overflow_(runtime,
                [this](const Changelog& changes) {
                  ThreadPool this_thread(1);
                  catch_up(this_thread, {});
                  cold_.feed(std::span(&changes, 1), this_thread, {});
                }),
      sections_(sharding_.count()),
      section_memory_(runtime.memory) {}

void StateStore::end_snapshot() {
  if (schedule_.is_overdue()) background_.wait();
  background_.cancel();
}

StateStore::~StateStore() {
  end_snapshot();
  try {
    if (cold_.has_seen_damage()) folder_.mark_suspect();
  } catch (const Error& error) {
    log(LogLevel::kWarning, error.what());
  }
}

StateTable& StateStore::add_table(TableId id, KeyLayout keys, StateShape value) {
  return tables_.emplace_back(id, std::move(keys), value, sharding_, cold_, overflow_, runtime_.memory);
}

// Afterwards the cold tier and `recent_` together make that version.
void StateStore::advance_to(StateVersion head, const std::stop_token& stop) {
  const SlotSet slots = share_ ? share_->slots : SlotSet::all();
  if (head_) {
    for (Changelog& changelog : folder_.changelogs_between(*head_, head)) {
      recovered_tables_ = changelog.header().tables;
      recent_.emplace_back(std::move(changelog)).restrict_to(slots);
    }
  } else {
    Recovered recovered = recover_files(folder_, head, cold_, slots, stop);
    recovered_tables_ = recovered.summaries();
    damaged_snapshots_ = std::move(recovered.damaged_snapshots);
    uploaded_ = std::move(recovered.snapshot.files);
    uploaded_version_ = recovered.base;
    schedule_.inherit(recovered.after_snapshot());
    recent_ = std::move(recovered.changelogs);
  }
  head_ = head;
}

void StateStore::warm_up(StateVersion head, const std::stop_token& stop) {
  advance_to(head, stop);
  catch_up(runtime_.threads, stop);
}

void StateStore::claim(const std::optional<std::vector<TableSummary>>& others) {
  for (StateTable& table : tables_) {
    TableSummary share;
    const auto add = [&](std::span<const TableSummary> summaries, int sign) {
      for (const TableSummary& summary : summaries) {
        if (summary.id != table.summary().id) continue;
        share.rows += sign * summary.rows;
        share.counter += sign * summary.counter;
      }
    };
    if (others) {
      add(recovered_tables_, 1);
      add(*others, -1);
    }
    table.claim(share);
  }
}

void StateStore::recover(StateVersion head, const std::stop_token& stop) {
  advance_to(head, stop);
  if (!share_) folder_.forget_damaged(damaged_snapshots_);
  for (StateTable& table : tables_) {
    const auto summary = std::ranges::find(recovered_tables_, table.summary().id, &TableSummary::id);
    if (summary != recovered_tables_.end()) table.restore(*summary);
  }
  if (total_size(recent_) * kMemoryPerChangelogByte < runtime_.memory.limit() - runtime_.memory.used()) {
    replay_in_memory();
  } else {
    spill(stop);
  }
  measure();
}

// Newest first, since a row in memory hides what comes in after it.
void StateStore::replay_in_memory() {
  std::map<TableId, StateTable*> by_id;
  for (StateTable& table : tables_) by_id[table.summary().id] = &table;
  runtime_.threads.for_each(sharding_.count(), [&](size_t shard, size_t) {
    for (const Changelog& changelog : recent_ | std::views::reverse) {
      const std::string records = changelog.read(sharding_.slots(shard));
      for (std::string_view rest = records; !rest.empty();) {
        const Record record = take_record(rest);
        by_id.at(table_of(record.key))->shard(shard).adopt(record);
      }
    }
  });
}

bool StateStore::has_changes() const { return std::ranges::any_of(tables_, &StateTable::has_changes); }

std::vector<TableSummary> StateStore::summaries() const {
  return {std::from_range, tables_ | std::views::transform(&StateTable::summary)};
}

std::shared_future<Changelog> StateStore::end_batch(BatchId batch, Instant time, Instant next_watermark) {
  const StateVersion version{batch, epoch_};
  schedule_.note(time,
                 begin_writing(folder_.changelog_path(version), {head_, time, next_watermark, summaries()}));
  // Not in a run's first batch, or each of many runs that fail to commit it would leave a dump.
  const bool has_committed = head_ && head_->epoch == epoch_;
  head_ = version;
  if (has_committed && schedule_.is_urgent() && !is_writing_passed_on_) try_dump();
  return writing_;
}

std::vector<Changelog::Extent> StateStore::write_part(BatchId batch) {
  begin_writing(folder_.new_part_path({batch, epoch_}), {.tables = summaries()});
  return writing_.get().as_part();
}

// Returns about how large the changelog is.
int64_t StateStore::begin_writing(const std::string& path, ChangelogHeader header) {
  finish_writing();
  if (overflow_.is_used()) {
    std::promise<Changelog> written;
    written.set_value(write_from_overflow(path, std::move(header)));
    writing_ = written.get_future();
    is_writing_passed_on_ = true;
    measure();
    return writing_.get().size();
  }
  const int64_t bytes = encode_changes();
  measure();
  is_writing_passed_on_ = false;
  writing_ = std::async(std::launch::deferred, [this, path, header = std::move(header)] {
    return Changelog::write(folder_.storage(), path, header, sections_.size(),
                            [this](size_t shard) -> const ChangelogSection& { return sections_[shard]; });
  });
  return bytes;
}

void StateStore::finish_writing() {
  if (!writing_.valid()) return;
  const Changelog& written = writing_.get();
  if (!is_writing_passed_on_) recent_.push_back(written);
  writing_ = {};
}

int64_t StateStore::encode_changes() {
  const auto encode = [&](size_t shard, size_t) {
    sections_[shard].slots = sharding_.slots(shard);
    sections_[shard].records.clear();
    for (StateTable& table : tables_) table.shard(shard).write_changes(sections_[shard].records);
  };
  size_t changes = 0;
  for (StateTable& table : tables_) {
    for (size_t shard = 0; shard < sections_.size(); ++shard) changes += table.shard(shard).change_count();
  }
  if (changes >= kParallelChanges) {
    runtime_.threads.for_each(sections_.size(), encode);
  } else {
    for (size_t shard = 0; shard < sections_.size(); ++shard) encode(shard, 0);
  }
  int64_t bytes = 0;
  for (const ChangelogSection& section : sections_) bytes += std::ssize(section.records);
  return bytes;
}

// The rest of the batch's changes overflow too, which leaves the cold tier at this version.
Changelog StateStore::write_from_overflow(const std::string& path, ChangelogHeader header) {
  std::vector<std::vector<Changelog>> by_shard(sharding_.count());
  runtime_.threads.for_each(by_shard.size(), [&](size_t shard, size_t) {
    for (StateTable& table : tables_) by_shard[shard].append_range(table.take_overflow(shard));
  });
  cold_.forget_evicted(header.tables);

  std::vector<SlotRange> parts;
  for (size_t shard = 0; shard < by_shard.size(); ++shard)
    parts.append_range(overflow_.parts(sharding_.slots(shard), by_shard[shard]));
  ChangelogSection section;
  const auto merge = [&](size_t part) -> const ChangelogSection& {
    section.slots = parts[part];
    section.records.clear();
    std::string storage;
    for (const auto& [key, value] :
         latest_records(by_shard[sharding_.shard_of(section.slots.first)], section.slots, storage)) {
      append_sized(section.records, key);
      append_sized(section.records, value);
    }
    return section;
  };
  Changelog changelog = Changelog::write(folder_.storage(), path, std::move(header), parts.size(), merge);
  overflow_.clear();
  return changelog;
}

void StateStore::measure() {
  int64_t bytes = 0;
  for (const ChangelogSection& section : sections_) bytes += static_cast<int64_t>(section.records.capacity());
  section_memory_.resize(bytes);
  for (StateTable& table : tables_) {
    table.measure();
    bytes += table.bytes();
  }
  growth_ = bytes - std::exchange(measured_bytes_, bytes);
}

// Room is left for the next batch and its changelog, and for feeding the cold tier.
int64_t StateStore::spare_memory() const {
  const MemoryBudget& budget = runtime_.memory;
  return budget.limit() - budget.limit() / 8 - 2 * std::max<int64_t>(growth_, 0) - budget.used();
}

// A small state is not what fills the memory, and would gain nothing by leaving it.
bool StateStore::is_memory_short() const {
  return spare_memory() < 0 && measured_bytes_ > runtime_.memory.limit() / 16;
}

bool StateStore::needs_upkeep() const {
  return is_memory_short() || schedule_.is_due(runtime_.clock.now()) ||
         (background_.is_idle() && lasting_failure_);
}

void StateStore::committed(const std::stop_token& stop) {
  if (!writing_.valid()) measure();  // a batch that changed nothing may still have read rows in
  finish_writing();
  if (is_memory_short() || schedule_.is_urgent()) background_.wait();  // which frees a dump's memory
  if (is_memory_short()) spill(stop);
  if (!background_.is_idle()) return;
  if (lasting_failure_) throw Error(*lasting_failure_);  // no later batch could be recovered
  // A snapshot is named after a version of this run, so that two runs never write the same name.
  if (!schedule_.is_due(runtime_.clock.now()) || head_->epoch != epoch_) return;
  if (schedule_.is_urgent()) try_dump();
  if (schedule_.unsaved_bytes() > 0) start_snapshot();
}

void StateStore::spill(const std::stop_token& stop) {
  // Nothing reads the tables before the feed is done, so they can make room for it.
  for (StateTable& table : tables_) table.release();
  sections_ = std::vector<ChangelogSection>(sharding_.count());
  release_free_memory();
  measure();
  catch_up(runtime_.threads, stop);
}

void StateStore::catch_up(ThreadPool& threads, const std::stop_token& stop) {
  background_.wait();
  finish_writing();
  unfed_.append_range(std::exchange(recent_, {}));
  feed_cold_tier(threads, stop);
}

void StateStore::start_snapshot() {
  unfed_.append_range(std::exchange(recent_, {}));
  schedule_.begin_snapshot();
  background_.start("A state snapshot",
                    [this, version = *head_, tables = summaries()](const std::stop_token& stop) {
                      Snapshot snapshot{tables, upload_cold_tier(version.name(), stop)};
                      write_snapshot(folder_.storage(), folder_.snapshot_path(version), snapshot);
                      uploaded_ = std::move(snapshot.files);
                    });
}

// For changelogs that come so fast that they would outrun RocksDB. A dump is no larger than they are, so a
// recovery stays bounded. It need not wait for the commit: like a changelog, it counts only once a commit
// names its version.
void StateStore::try_dump() {
  std::shared_ptr<const Dump> dump =
      Dump::take(tables_, sharding_, std::min(schedule_.unsaved_bytes(), spare_memory()), runtime_);
  if (!dump) return;
  background_.wait();
  unfed_.append_range(std::exchange(recent_, {}));
  is_writing_passed_on_ = true;
  schedule_.begin_snapshot();
  background_.start("A state snapshot", [this, dump = std::move(dump), changelog = writing_, version = *head_,
                                         tables = summaries()](const std::stop_token& stop) mutable {
    const std::shared_ptr<const Dump> taken = std::move(dump);  // the task outlives its work
    if (changelog.valid()) unfed_.push_back(changelog.get());
    write_snapshot(folder_.storage(), folder_.snapshot_path(version),
                   {tables, {store_dump(*taken, version, tables, stop)}});
  });
}

// The cold tier then starts again from it, as the changelogs that it replaces will be cleaned up. With no
// cold rows, nothing reads that tier before it has waited for this task.
SnapshotFile StateStore::store_dump(const Dump& dump, StateVersion version, std::vector<TableSummary> tables,
                                    const std::stop_token& stop) {
  const std::string name = fmt::format("{}.{}", version.name(), SnapshotFile::kDump);
  unfed_ = {dump.write(folder_.storage(), join_path(folder_.files_folder(), name), std::move(tables), stop)};
  cold_.clear();
  uploaded_.clear();
  return {std::string(SnapshotFile::kDump), name, unfed_[0].size()};
}

std::future<std::vector<SnapshotFile>> StateStore::upload(StateVersion version,
                                                          std::optional<StateVersion> published) {
  background_.cancel();
  finish_writing();
  unfed_.append_range(std::exchange(recent_, {}));
  if (uploaded_version_ != published) uploaded_.clear();
  const auto task = std::make_shared<std::packaged_task<std::vector<SnapshotFile>(const std::stop_token&)>>(
      [this, version](const std::stop_token& stop) {
        uploaded_ = upload_cold_tier(fmt::format("{}.{}", version.name(), random_uuid()), stop);
        uploaded_version_ = version;
        return uploaded_;
      });
  auto files = task->get_future();
  background_.start("A state snapshot", [task](const std::stop_token& stop) { (*task)(stop); });
  return files;
}

std::vector<SnapshotFile> StateStore::upload_cold_tier(const std::string& prefix,
                                                       const std::stop_token& stop) {
  ThreadPool this_thread(1);
  try {
    feed_cold_tier(this_thread, stop);
  } catch (const Error& error) {
    if (error.condition() == "HEADRACE_DAMAGED_FILE" || error.condition() == "HEADRACE_STATE_STORE_STOPPED")
      lasting_failure_ = error;
    throw;
  }
  std::vector<SnapshotFile> files;
  cold_.capture([&](const CapturedDatabase& database) {
    files = upload_files(folder_.storage(), folder_.files_folder(), prefix, database, uploaded_, stop);
  });
  return files;
}

void StateStore::feed_cold_tier(ThreadPool& threads, const std::stop_token& stop) {
  cold_.feed(unfed_, threads, stop);
  unfed_.clear();
}

}  // namespace headrace
