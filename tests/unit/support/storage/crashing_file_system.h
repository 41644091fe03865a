#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "storage/file_system.h"
#include "support/common/dice.h"

namespace headrace {

// A disk in memory that can lose power. It must outlive its open files. Use it under a LocalStorage:
//
//   auto disk = std::make_shared<CrashingFileSystem>();
//   LocalStorage storage(disk);
//   disk->crash_after(7);  // then run until something throws
//   disk->reboot();
//
// Modification times count the changes made, so files are ordered as they were written.
class CrashingFileSystem final : public FileSystem {
 public:
  CrashingFileSystem();

  // Calls so far, those on open files included.
  int64_t calls() const;
  int64_t syncs() const;

  // Lets `calls` more calls succeed. Every later one throws, until a reboot or restart.
  void crash_after(int64_t calls);
  bool has_crashed() const;
  // Runs `work` with such a crash in store, and returns whether it was spared. Only the crash may make it
  // throw.
  bool survives(int64_t calls, const std::function<void()>& work);
  // Called before each file is created, on the creating thread, which it may hold up. Set it before any use.
  void before_create(std::function<void(const std::string&)> hook) { before_create_ = std::move(hook); }
  // As after a power cut: unsynced content and names are gone, as are locks and open files.
  void reboot();
  // The same, but each unsynced name may have reached the disk, and so may any part of unsynced content.
  void reboot(Dice& luck);
  // As after the death of a process: locks and open files are gone, but nothing written is.
  void restart();

  std::optional<FileInfo> stat(const std::string& path) override;
  std::vector<std::string> read_folder(const std::string& folder) override;
  std::shared_ptr<arrow::io::RandomAccessFile> open(const std::string& path) override;
  std::unique_ptr<WritableFile> create(const std::string& path) override;
  void make_folder(const std::string& folder) override;
  void sync_folder(const std::string& folder) override;
  void rename(const std::string& from, const std::string& to) override;
  bool rename_if_absent(const std::string& from, const std::string& to) override;
  bool remove_file(const std::string& path) override;
  void remove_empty_folder(const std::string& folder) override;
  void link_or_copy(const std::string& path, const std::filesystem::path& local) override;
  std::unique_ptr<StorageLock> try_lock(const std::string& path) override;

 private:
  struct Node;
  class File;
  using NodePtr = std::shared_ptr<Node>;

  // Counts a call and takes the mutex, which guards every member. Throws once the disk has crashed.
  std::unique_lock<std::mutex> enter(const std::string& path);
  NodePtr find(std::string_view path) const;
  NodePtr existing(std::string_view path) const;
  NodePtr add(const std::string& path, bool is_folder);
  void move(const std::string& from, const std::string& to);
  void start_again();

  std::function<void(const std::string&)> before_create_;
  mutable std::mutex mutex_;
  NodePtr root_;
  std::map<std::string, std::weak_ptr<void>> locks_;
  int64_t calls_ = 0;
  int64_t syncs_ = 0;
  int64_t changes_ = 0;
  int64_t boots_ = 0;
  std::optional<int64_t> last_good_call_;
};

}  // namespace headrace
