#include "delta/snapshot.h"

#include <algorithm>

#include <fmt/format.h>

#include "common/error.h"
#include "storage/object_path.h"
#include "storage/path.h"

namespace headrace::delta {
namespace {

Error missing_action(std::string_view action, std::string_view table_path, Version version) {
  return {ErrorKind::kSpark, "DELTA_STATE_RECOVER_ERROR",
          fmt::format(
              "The {} of the Delta table {} could not be recovered at version {}. Did you manually delete "
              "files in the _delta_log directory?",
              action, table_path, version)};
}

}  // namespace

void Snapshot::apply(Version version, Actions actions) {
  version_ = version;
  if (actions.protocol) protocol_ = std::move(actions.protocol);
  if (actions.metadata) metadata_ = std::move(actions.metadata);
  for (const AppTransaction& transaction : actions.transactions)
    transactions_[transaction.app_id] = transaction;
  for (const DomainMetadata& domain : actions.domains) {
    if (domain.removed) {
      domains_.erase(domain.domain);
    } else {
      domains_[domain.domain] = domain;
    }
  }
  for (RemoveFile& file : actions.removes) {
    const std::string key = key_of(file.path, file.vector);
    files_.erase(key);
    tombstones_[key] = std::move(file);
  }
  for (AddFile& file : actions.adds) {
    const std::string key = key_of(file.path, file.vector);
    tombstones_.erase(key);
    files_[key] = {std::move(file), files_added_++};
  }
}

const Protocol& Snapshot::protocol() const {
  if (!protocol_) throw missing_action("protocol", table_path_, version_);
  return *protocol_;
}

const Metadata& Snapshot::metadata() const {
  if (!metadata_) throw missing_action("metadata", table_path_, version_);
  return *metadata_;
}

void Snapshot::forget_all_but(KnownFiles kept) {
  known_ = std::min(known_, kept);
  if (kept < KnownFiles::kAll) tombstones_ = Tombstones();
  if (kept < KnownFiles::kLive) files_ = Files();
}

void Snapshot::require(KnownFiles needed) const {
  if (known_ < needed)
    throw internal_error(fmt::format("A snapshot of {} was asked for files that it forgot.", table_path_));
}

std::vector<AddFile> Snapshot::files() const {
  require(KnownFiles::kLive);
  return files_in_order();
}

std::vector<AddFile> Snapshot::files_in_order() const {
  std::vector<const LiveFile*> ordered;
  ordered.reserve(files_.size());
  for (const auto& [path, live] : files_) ordered.push_back(&live);
  std::ranges::sort(ordered, {}, &LiveFile::order);
  std::vector<AddFile> files;
  files.reserve(ordered.size());
  for (const LiveFile* live : ordered) files.push_back(live->file);
  return files;
}

std::optional<int64_t> Snapshot::transaction_version(const std::string& app_id) const {
  const auto found = transactions_.find(app_id);
  return found == transactions_.end() ? std::nullopt : std::optional(found->second.version);
}

// As in Delta, one without a time has expired.
void Snapshot::expire_transactions(int64_t updated_through) {
  std::erase_if(transactions_,
                [&](const auto& entry) { return entry.second.last_updated <= updated_through; });
}

Actions Snapshot::state(int64_t deleted_before) const {
  require(KnownFiles::kAll);
  return known_state(deleted_before);
}

Actions Snapshot::known_state(int64_t deleted_before) const {
  Actions state{.protocol = protocol(), .metadata = metadata(), .adds = files_in_order()};
  for (const auto& [app_id, transaction] : transactions_) state.transactions.push_back(transaction);
  for (const auto& [name, domain] : domains_) state.domains.push_back(domain);
  for (const auto& [path, file] : tombstones_) {
    if (!has_expired(file.deletion_time, deleted_before)) state.removes.push_back(file);
  }
  for (AddFile& file : state.adds) file.data_change = false;
  for (RemoveFile& file : state.removes) file.data_change = false;
  return state;
}

bool Snapshot::has_file(const AddFile& file) const {
  require(KnownFiles::kLive);
  return files_.contains(key_of(file.path, file.vector));
}

bool Snapshot::knows(const std::string& uri, const std::optional<DeletionVector>& vector) const {
  const std::string key = key_of(uri, vector);
  return files_.contains(key) || tombstones_.contains(key);
}

std::string Snapshot::key_of(const std::string& uri, const std::optional<DeletionVector>& vector) const {
  std::string key = resolve(table_path_, uri);
  if (vector)
    key += fmt::format("{}{}{}@{}", '\0', vector->storage_type, vector->path_or_data,
                       vector->offset.value_or(0));
  return key;
}

std::string resolve(const std::string& table_path, const std::string& uri) {
  std::string path = uri_to_path(uri);
  return is_absolute_path(path) ? path : join_path(table_path, path);
}

}  // namespace headrace::delta
