#include <algorithm>
#include <ranges>
#include <set>

#include "common/error.h"
#include "common/format_version.h"
#include "common/text.h"
#include "state/snapshot.h"
#include "streaming/import/pending_import.h"
#include "streaming/inspection/checkpoint_report.h"
#include "streaming/lateness/input_clocks.h"
#include "streaming/partitioning.h"
#include "streaming/query_layout.h"

namespace headrace {
namespace {

class Verifier {
 public:
  Verifier(Storage& storage, const std::string& path) : storage_(storage), checkpoint_(storage, path) {}

  Verification run() {
    check_file([&] { checkpoint_.read_query_id(); });
    check_file([&] { stored_partition_count(checkpoint_); });
    if (checkpoint_.last_planned())
      check_file([&] { check_source_logs(read_layout(checkpoint_).sources.size()); });
    if (!checkpoint_.last_planned() && import_.exists()) {
      check_file([&] { check_import(); });
      return result_;
    }
    const std::string clocks = clocks_path(checkpoint_);
    if (const std::optional<std::string> text = storage_.read(clocks))
      check_file([&] { unseal(*text, clocks); });
    check_batches();
    check_snapshots();
    check_changelogs();
    return result_;
  }

 private:
  void check(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (!std::ranges::contains(result_.faults, error.what())) result_.faults.emplace_back(error.what());
    }
  }

  void check_file(const std::function<void()>& read) {
    ++result_.files;
    check(read);
  }

  // A file source's log has Spark's form, and no checksum.
  void check_source_logs(size_t sources) {
    for (size_t id = 0; id < sources; ++id) {
      for (const FileInfo& file : storage_.list(checkpoint_.source_folder(id))) {
        check_file([&] {
          const std::optional<std::string> text = storage_.read(file.path);
          if (!text) return;                                // cleaned up since it was listed
          const bool has_version = text->starts_with('v');  // a Delta source's start has none
          if (has_version) log_entry_body(*text, file.path);
          const auto is_json = [](std::string_view line) { return Json::accept(line); };
          if (!std::ranges::all_of(split(*text, '\n') | std::views::drop(has_version ? 1 : 0), is_json))
            throw damaged_file(file.path, "a line is not JSON.");
        });
      }
    }
  }

  void check_import() {
    for (const ImportedOperator& entry : import_.read().operators) {
      for (const ImportedStore& store : entry.stores) {
        for (const ImportedStore::Part& part : store.parts)
          check_file([&] { import_.read_part(store, part, [](const Batch&) {}); });
      }
    }
  }

  void check_batches() {
    const std::vector<BatchId> committed = checkpoint_.committed_batches();
    const std::optional<BatchId> planned = checkpoint_.last_planned();
    if (!planned && committed.empty()) return;
    const BatchId last =
        std::max(planned.value_or(BatchId{}), committed.empty() ? BatchId{} : committed.back());
    // A clean-up removes offsets before commits, and may have been cut short.
    const BatchId first = committed.empty()
                              ? BatchId{}
                              : std::min(checkpoint_.first_planned().value_or(last), committed.back());
    for (BatchId batch = first; batch <= last; batch = batch.next()) {
      check_file([&] { checkpoint_.read_offsets(batch); });
      if (batch == last && !std::ranges::contains(committed, batch)) break;
      check_file([&] {
        if (const std::optional<StateVersion> state = checkpoint_.read_commit(batch).state)
          named_.insert(*state);
      });
    }
  }

  void check_snapshots() {
    std::set<std::string> checked;
    for (const StateVersion version : folder_.versions_in("snapshots")) {
      check_file([&] {
        for (const SnapshotFile& file : read_snapshot(storage_, folder_.snapshot_path(version)).files) {
          if (!checked.insert(file.stored_name).second) continue;
          check_file([&] { verify_file(storage_, folder_.files_folder(), file, true); });
        }
      });
    }
  }

  // From the newest back, so that each one that is read can add its predecessor.
  void check_changelogs() {
    const std::vector<StateVersion> snapshots = folder_.versions_in("snapshots");
    while (!named_.empty()) {
      const StateVersion version = named_.extract(std::prev(named_.end())).value();
      const std::string path = folder_.changelog_path(version);
      const bool has_snapshot = std::ranges::binary_search(snapshots, version);
      if (has_snapshot && !storage_.stat(path)) continue;
      check_file([&] {
        const Changelog changelog(storage_, path);
        const std::optional<StateVersion> previous = changelog.header().previous;
        if (previous && previous < version &&
            (!has_snapshot || storage_.stat(folder_.changelog_path(*previous)))) {
          named_.insert(*previous);
        }
        changelog.verify();
      });
    }
  }

  Storage& storage_;
  CheckpointReader checkpoint_;
  StateFolder folder_ = checkpoint_.state_folder();
  ImportFolder import_{storage_, checkpoint_.path()};
  std::set<StateVersion> named_;  // versions that a commit needs, and that are yet to be checked
  Verification result_;
};

}  // namespace

Verification verify_checkpoint(const std::string& path, Storage& storage) {
  return Verifier(storage, path).run();
}

}  // namespace headrace
