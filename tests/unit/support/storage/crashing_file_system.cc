#include "support/storage/crashing_file_system.h"

#include <fstream>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include "common/error.h"
#include "common/text.h"
#include "storage/path.h"

namespace headrace {
namespace {

struct Lock final : StorageLock {
  std::shared_ptr<void> token = std::make_shared<char>();
};

}  // namespace

struct CrashingFileSystem::Node {
  bool is_folder = false;
  Instant modified;
  std::string content;
  size_t synced_bytes = 0;
  std::map<std::string, NodePtr, std::less<>> children;
  std::map<std::string, NodePtr, std::less<>> synced_children;

  void forget_unsynced() {
    content.resize(synced_bytes);
    children = synced_children;
    for (const auto& [name, child] : children) child->forget_unsynced();
  }

  void forget_some_unsynced(Dice& luck) {
    if (content.size() > synced_bytes) {
      const size_t size = content.size();
      content.resize(luck.between(synced_bytes, size));
      if (luck.one_in(2)) content.resize(size);  // the length was written before the blocks
      synced_bytes = content.size();
    }
    std::erase_if(synced_children,
                  [&](const auto& entry) { return !children.contains(entry.first) && luck.one_in(2); });
    for (const auto& [name, child] : children) {
      if (luck.one_in(2)) synced_children.insert_or_assign(name, child);
    }
    children = synced_children;
    for (const auto& [name, child] : children) child->forget_some_unsynced(luck);
  }
};

class CrashingFileSystem::File final : public WritableFile {
 public:
  File(CrashingFileSystem& disk, NodePtr node, std::string path)
      : disk_(disk), node_(std::move(node)), path_(std::move(path)), boot_(disk.boots_) {}

  void write(std::string_view bytes) override {
    const auto lock = enter();
    node_->content += bytes;
  }

  void sync() override {
    const auto lock = enter();
    ++disk_.syncs_;
    node_->synced_bytes = node_->content.size();
  }

 private:
  std::unique_lock<std::mutex> enter() {
    auto lock = disk_.enter(path_);
    if (boot_ != disk_.boots_) throw io_error(path_ + " was opened before the crash.");
    return lock;
  }

  CrashingFileSystem& disk_;
  NodePtr node_;
  std::string path_;
  int64_t boot_;
};

CrashingFileSystem::CrashingFileSystem() : root_(std::make_shared<Node>(Node{.is_folder = true})) {}

int64_t CrashingFileSystem::calls() const {
  const std::scoped_lock lock(mutex_);
  return calls_;
}

int64_t CrashingFileSystem::syncs() const {
  const std::scoped_lock lock(mutex_);
  return syncs_;
}

void CrashingFileSystem::crash_after(int64_t calls) {
  const std::scoped_lock lock(mutex_);
  last_good_call_ = calls_ + calls;
}

bool CrashingFileSystem::survives(int64_t calls, const std::function<void()>& work) {
  crash_after(calls);
  try {
    work();
  } catch (const Error&) {
    if (!has_crashed()) throw;
  }
  return !has_crashed();
}

bool CrashingFileSystem::has_crashed() const {
  const std::scoped_lock lock(mutex_);
  return last_good_call_ && calls_ > *last_good_call_;
}

void CrashingFileSystem::reboot() {
  const std::scoped_lock lock(mutex_);
  root_->forget_unsynced();
  start_again();
}

void CrashingFileSystem::reboot(Dice& luck) {
  const std::scoped_lock lock(mutex_);
  root_->forget_some_unsynced(luck);
  start_again();
}

void CrashingFileSystem::restart() {
  const std::scoped_lock lock(mutex_);
  start_again();
}

std::optional<FileInfo> CrashingFileSystem::stat(const std::string& path) {
  const auto lock = enter(path);
  const NodePtr node = find(path);
  if (!node) return std::nullopt;
  return FileInfo{path, std::ssize(node->content), node->modified, node->is_folder};
}

std::vector<std::string> CrashingFileSystem::read_folder(const std::string& folder) {
  const auto lock = enter(folder);
  std::vector<std::string> names;
  if (const NodePtr node = find(folder)) {
    for (const auto& [name, child] : node->children) names.push_back(name);
  }
  return names;
}

std::shared_ptr<arrow::io::RandomAccessFile> CrashingFileSystem::open(const std::string& path) {
  const auto lock = enter(path);
  const NodePtr node = find(path);
  if (!node) return nullptr;
  return std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(node->content));
}

std::unique_ptr<WritableFile> CrashingFileSystem::create(const std::string& path) {
  if (before_create_) before_create_(path);
  const auto lock = enter(path);
  if (!find(parent_path(path))) return nullptr;
  return std::make_unique<File>(*this, add(path, false), path);
}

void CrashingFileSystem::make_folder(const std::string& folder) {
  const auto lock = enter(folder);
  if (const NodePtr node = find(folder); !node || !node->is_folder) add(folder, true);
}

void CrashingFileSystem::sync_folder(const std::string& folder) {
  const auto lock = enter(folder);
  ++syncs_;
  const NodePtr node = existing(folder);
  node->synced_children = node->children;
}

void CrashingFileSystem::rename(const std::string& from, const std::string& to) {
  const auto lock = enter(to);
  move(from, to);
}

bool CrashingFileSystem::rename_if_absent(const std::string& from, const std::string& to) {
  const auto lock = enter(to);
  if (find(to)) return false;
  move(from, to);
  return true;
}

bool CrashingFileSystem::remove_file(const std::string& path) {
  const auto lock = enter(path);
  const NodePtr node = find(path);
  if (node && node->is_folder) return false;
  if (node) existing(parent_path(path))->children.erase(std::string(file_name(path)));
  return true;
}

void CrashingFileSystem::remove_empty_folder(const std::string& folder) {
  const auto lock = enter(folder);
  const NodePtr node = find(folder);
  if (node && !node->children.empty()) throw io_error(folder + " is not empty.");
  if (node) existing(parent_path(folder))->children.erase(std::string(file_name(folder)));
}

void CrashingFileSystem::link_or_copy(const std::string& path, const std::filesystem::path& local) {
  const auto lock = enter(path);
  const NodePtr node = existing(path);
  if (!(std::ofstream(local, std::ios::binary) << node->content))
    throw io_error("Cannot write " + local.string());
}

std::unique_ptr<StorageLock> CrashingFileSystem::try_lock(const std::string& path) {
  const auto lock = enter(path);
  if (!find(path)) add(path, false);
  if (!locks_[path].expired()) return nullptr;
  auto held = std::make_unique<Lock>();
  locks_[path] = held->token;
  return held;
}

std::unique_lock<std::mutex> CrashingFileSystem::enter(const std::string& path) {
  std::unique_lock lock(mutex_);
  ++calls_;
  if (last_good_call_ && calls_ > *last_good_call_)
    throw io_error("The disk crashed before reaching " + path);
  return lock;
}

CrashingFileSystem::NodePtr CrashingFileSystem::find(std::string_view path) const {
  NodePtr node = root_;
  for (const std::string_view name : split(path, '/')) {
    if (name.empty()) continue;
    const auto child = node->children.find(name);
    if (child == node->children.end()) return nullptr;
    node = child->second;
  }
  return node;
}

CrashingFileSystem::NodePtr CrashingFileSystem::existing(std::string_view path) const {
  NodePtr node = find(path);
  if (!node) throw io_error(std::string(path) + " does not exist.");
  return node;
}

CrashingFileSystem::NodePtr CrashingFileSystem::add(const std::string& path, bool is_folder) {
  if (find(path)) throw io_error(path + " exists.");
  auto node = std::make_shared<Node>(Node{.is_folder = is_folder, .modified = Instant(Millis(++changes_))});
  existing(parent_path(path))->children.emplace(file_name(path), node);
  return node;
}

void CrashingFileSystem::move(const std::string& from, const std::string& to) {
  const NodePtr node = existing(from);
  existing(parent_path(to))->children.insert_or_assign(std::string(file_name(to)), node);
  existing(parent_path(from))->children.erase(std::string(file_name(from)));
}

void CrashingFileSystem::start_again() {
  locks_.clear();
  last_good_call_.reset();
  ++boots_;
}

}  // namespace headrace
