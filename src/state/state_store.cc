#include "state/state_store.h"

#include <algorithm>

#include "common/cancellation.h"
#include "common/text.h"

namespace headrace {
namespace {

// Changelogs are sorted together up to this size.
constexpr size_t kFeedBytes = 64 << 20;
// With fewer changes than this, waking other threads costs more than it saves.
constexpr size_t kParallelChanges = 8192;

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
      memory_(runtime.memory) {}

StateTable& StateStore::add_table(TableId id, KeyLayout keys, StateShape value) {
  return tables_.emplace_back(id, std::move(keys), value, sharding_, cold_);
}

void StateStore::recover(StateVersion head, const std::stop_token& stop) {
  Storage& storage = folder_.storage();
  const StateFolder::Lineage lineage = folder_.lineage(head);
  std::vector<TableSummary> recovered;
  if (lineage.snapshot) {
    Snapshot snapshot = read_snapshot(storage, folder_.snapshot_path(*lineage.snapshot));
    download_files(storage, folder_.files_folder(), snapshot.files, cold_.folder());
    uploaded_ = std::move(snapshot.files);
    recovered = std::move(snapshot.tables);
  }
  head_ = head;
  for (const StateVersion version : lineage.changelogs) {
    const std::string path = folder_.changelog_path(version);
    ChangelogHeader header = read_changelog_header(storage, path);
    note_changelog(version, storage.stat(path).value().size, header.time);
    recovered = std::move(header.tables);
  }
  unfed_.append_range(std::exchange(recent_, {}));
  cold_.open();
  feed_cold_tier(stop);
  for (StateTable& table : tables_) {
    const auto summary = std::ranges::find(recovered, table.summary().id, &TableSummary::id);
    if (summary != recovered.end()) table.restore(*summary);
  }
}

bool StateStore::has_changes() const { return std::ranges::any_of(tables_, &StateTable::has_changes); }

std::vector<TableSummary> StateStore::summaries() const {
  std::vector<TableSummary> all;
  for (const StateTable& table : tables_) all.push_back(table.summary());
  return all;
}

void StateStore::write_changelog(BatchId batch, Instant time, Instant next_watermark) {
  std::vector<ChangelogSection> sections(sharding_.count());
  const auto encode = [&](size_t shard, size_t) {
    sections[shard] = {sharding_.first_slot(shard), sharding_.last_slot(shard)};
    for (StateTable& table : tables_) table.shard(shard).write_changes(sections[shard].records);
  };
  size_t sample = 0;
  for (StateTable& table : tables_) sample += table.shard(0).change_count();
  if (sample * sections.size() >= kParallelChanges) {
    runtime_.threads.for_each(sections.size(), encode);
  } else {
    for (size_t shard = 0; shard < sections.size(); ++shard) encode(shard, 0);
  }
  std::erase_if(sections, [](const ChangelogSection& section) { return section.records.empty(); });

  const StateVersion version{batch, epoch_};
  const int64_t size = headrace::write_changelog(folder_.storage(), folder_.changelog_path(version),
                                                 {head_, time, next_watermark, summaries()}, sections);
  note_changelog(version, size, time);
  head_ = version;
}

void StateStore::note_changelog(StateVersion version, int64_t size, Instant time) {
  recent_.push_back(version);
  if (unsaved_.changelogs == 0) unsaved_ = {.since = time, .first_epoch = version.epoch};
  ++unsaved_.changelogs;
  unsaved_.bytes += size;
}

void StateStore::committed(const std::stop_token& stop) {
  const auto measure = [this] {
    int64_t bytes = 0;
    for (const StateTable& table : tables_) bytes += table.bytes();
    memory_.resize(bytes);
  };
  measure();
  // A small state is not what fills the memory, and would gain nothing by leaving it.
  if (runtime_.memory.is_exceeded() && memory_.bytes() > runtime_.memory.limit() / 16) {
    background_.wait();
    unfed_.append_range(std::exchange(recent_, {}));
    cold_.open();
    feed_cold_tier(stop);
    for (StateTable& table : tables_) table.release();
    measure();
  }
  if (is_snapshot_due() && background_.is_idle()) start_snapshot();
}

bool StateStore::is_snapshot_due() const {
  // A snapshot is named after a version of this run, so that two runs never write the same name.
  if (unsaved_.changelogs == 0 || head_->epoch != epoch_) return false;
  return unsaved_.bytes >= policy_.bytes || (unsaved_.changelogs >= policy_.changelogs &&
                                             runtime_.clock.now() - unsaved_.since >= policy_.interval);
}

void StateStore::start_snapshot() {
  unfed_.append_range(std::exchange(recent_, {}));
  is_snapshot_overdue_ = std::exchange(unsaved_, {}).first_epoch != epoch_;
  background_.start(
      "A state snapshot", [this, version = *head_, tables = summaries()](const std::stop_token& stop) {
        feed_cold_tier(stop);
        Snapshot snapshot{tables};
        cold_.capture([&](const std::filesystem::path& database) {
          snapshot.files =
              upload_files(folder_.storage(), folder_.files_folder(), version, database, uploaded_, stop);
        });
        write_snapshot(folder_.storage(), folder_.snapshot_path(version), snapshot);
        uploaded_ = std::move(snapshot.files);
      });
}

void StateStore::feed_cold_tier(const std::stop_token& stop) {
  while (!unfed_.empty()) {
    std::vector<ChangelogSection> sections;
    auto next = unfed_.begin();
    for (size_t bytes = 0; next != unfed_.end() && bytes < kFeedBytes; ++next) {
      throw_if_cancelled(stop);
      for (ChangelogSection& section :
           read_changelog_sections(folder_.storage(), folder_.changelog_path(*next))) {
        bytes += section.records.size();
        sections.push_back(std::move(section));
      }
    }
    cold_.feed(sections,
               read_changelog_header(folder_.storage(), folder_.changelog_path(*std::prev(next))).tables,
               stop);
    unfed_.erase(unfed_.begin(), next);
  }
}

}  // namespace headrace
