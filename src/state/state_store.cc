#include "state/state_store.h"

#include <algorithm>
#include <map>
#include <ranges>

#include <malloc.h>

#include "common/log.h"
#include "common/text.h"
#include "state/recovery.h"

namespace headrace {
namespace {

// With fewer changes than this, waking other threads costs more than it saves.
constexpr size_t kParallelChanges = 8192;
// Rows take at most about this many times their changelog's size in memory.
constexpr int64_t kMemoryPerChangelogByte = 3;

}  // namespace

StateStore::StateStore(StateFolder folder, Epoch epoch, SnapshotPolicy policy, const Runtime& runtime,
                       BackgroundWorker& background)
    : folder_(std::move(folder)),
      epoch_(epoch),
      policy_(policy),
      runtime_(runtime),
      background_(background),
      sharding_(runtime.threads.concurrency()),
      cold_(runtime.scratch / ("state-" + random_uuid()), runtime.memory),
      sections_(sharding_.count()),
      memory_(runtime.memory) {}

void StateStore::end_snapshot() {
  if (is_snapshot_overdue_) background_.wait();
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
  return tables_.emplace_back(id, std::move(keys), value, sharding_, cold_);
}

void StateStore::recover(StateVersion head, const std::stop_token& stop) {
  Recovered recovered = recover_files(folder_, head, cold_);
  folder_.forget_damaged(recovered.damaged_snapshots);
  head_ = head;
  uploaded_ = std::move(recovered.snapshot.files);
  const std::vector<TableSummary> summaries = recovered.summaries();
  for (StateTable& table : tables_) {
    const auto summary = std::ranges::find(summaries, table.summary().id, &TableSummary::id);
    if (summary != summaries.end()) table.restore(*summary);
  }
  for (Changelog& changelog : recovered.changelogs) note(std::move(changelog));
  unsaved_.is_inherited = unsaved_.changelogs > 0;

  if (unsaved_.bytes * kMemoryPerChangelogByte < runtime_.memory.limit() - runtime_.memory.used()) {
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

void StateStore::write_changelog(BatchId batch, Instant time, Instant next_watermark) {
  const auto encode = [&](size_t shard, size_t) {
    sections_[shard].slots = sharding_.slots(shard);
    sections_[shard].records.clear();
    for (StateTable& table : tables_) table.shard(shard).write_changes(sections_[shard].records);
  };
  size_t sample = 0;
  for (StateTable& table : tables_) sample += table.shard(0).change_count();
  if (sample * sections_.size() >= kParallelChanges) {
    runtime_.threads.for_each(sections_.size(), encode);
  } else {
    for (size_t shard = 0; shard < sections_.size(); ++shard) encode(shard, 0);
  }

  const StateVersion version{batch, epoch_};
  note(Changelog::write(folder_.storage(), folder_.changelog_path(version),
                        {head_, time, next_watermark, summaries()}, sections_));
  head_ = version;
}

void StateStore::note(Changelog changelog) {
  if (unsaved_.changelogs++ == 0) unsaved_.since = changelog.header().time;
  unsaved_.bytes += changelog.size();
  recent_.push_back(std::move(changelog));
}

// Returns how much the tables have grown.
int64_t StateStore::measure() {
  const int64_t before = memory_.bytes();
  int64_t bytes = 0;
  for (const StateTable& table : tables_) bytes += table.bytes();
  for (const ChangelogSection& section : sections_) bytes += static_cast<int64_t>(section.records.capacity());
  memory_.resize(bytes);
  return bytes - before;
}

void StateStore::committed(const std::stop_token& stop) {
  // Room is left for the next batch and its changelog, and for feeding the cold tier.
  const MemoryBudget& budget = runtime_.memory;
  const int64_t headroom = 2 * std::max<int64_t>(measure(), 0) + budget.limit() / 8;
  // A small state is not what fills the memory, and would gain nothing by leaving it.
  if (budget.used() > budget.limit() - headroom && memory_.bytes() > budget.limit() / 16) spill(stop);
  if (unsaved_.bytes >= policy_.bytes) background_.wait();
  if (!background_.is_idle()) return;
  if (damage_) throw Error(*damage_);  // no later batch could be recovered
  if (is_snapshot_due()) start_snapshot();
}

void StateStore::spill(const std::stop_token& stop) {
  background_.wait();
  unfed_.append_range(std::exchange(recent_, {}));
  // Nothing reads the tables before the feed is done, so they can make room for it.
  for (StateTable& table : tables_) table.release();
  sections_ = std::vector<ChangelogSection>(sharding_.count());
  malloc_trim(0);
  measure();
  feed_cold_tier(runtime_.threads, stop);
}

bool StateStore::is_snapshot_due() const {
  // A snapshot is named after a version of this run, so that two runs never write the same name.
  if (unsaved_.changelogs == 0 || head_->epoch != epoch_) return false;
  return unsaved_.bytes >= policy_.bytes || (unsaved_.changelogs >= policy_.changelogs &&
                                             runtime_.clock.now() - unsaved_.since >= policy_.interval);
}

void StateStore::start_snapshot() {
  unfed_.append_range(std::exchange(recent_, {}));
  is_snapshot_overdue_ = std::exchange(unsaved_, {}).is_inherited;
  background_.start(
      "A state snapshot", [this, version = *head_, tables = summaries()](const std::stop_token& stop) {
        ThreadPool this_thread(1);
        try {
          feed_cold_tier(this_thread, stop);
        } catch (const Error& error) {
          if (error.condition() == "HEADRACE_DAMAGED_FILE") damage_ = error;
          throw;
        }
        Snapshot snapshot{tables};
        cold_.capture([&](const std::filesystem::path& database) {
          snapshot.files =
              upload_files(folder_.storage(), folder_.files_folder(), version, database, uploaded_, stop);
        });
        write_snapshot(folder_.storage(), folder_.snapshot_path(version), snapshot);
        uploaded_ = std::move(snapshot.files);
      });
}

void StateStore::feed_cold_tier(ThreadPool& threads, const std::stop_token& stop) {
  cold_.feed(unfed_, threads, stop);
  unfed_.clear();
}

}  // namespace headrace
