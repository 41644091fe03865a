#include "state/unsynced_env.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

namespace headrace {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class UnsyncedFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  using FSWritableFileOwnerWrapper::FSWritableFileOwnerWrapper;

  IOStatus Sync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus RangeSync(uint64_t, uint64_t, const IOOptions&, IODebugContext*) override {
    return IOStatus::OK();
  }
};

class UnsyncedFolder final : public rocksdb::FSDirectory {
 public:
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
};

class UnsyncedFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  using File = std::unique_ptr<rocksdb::FSWritableFile>;

  UnsyncedFileSystem() : FileSystemWrapper(FileSystem::Default()) {}

  const char* Name() const override { return "UnsyncedFileSystem"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options, File* file,
                           IODebugContext* debug) override {
    return wrap(target()->NewWritableFile(path, options, file, debug), *file);
  }

  IOStatus ReopenWritableFile(const std::string& path, const rocksdb::FileOptions& options, File* file,
                              IODebugContext* debug) override {
    return wrap(target()->ReopenWritableFile(path, options, file, debug), *file);
  }

  IOStatus SyncFile(const std::string&, const rocksdb::FileOptions&, const IOOptions&, bool,
                    IODebugContext*) override {
    return IOStatus::OK();
  }

  IOStatus NewDirectory(const std::string&, const IOOptions&, std::unique_ptr<rocksdb::FSDirectory>* folder,
                        IODebugContext*) override {
    *folder = std::make_unique<UnsyncedFolder>();
    return IOStatus::OK();
  }

 private:
  static IOStatus wrap(IOStatus status, File& file) {
    if (status.ok()) file = std::make_unique<UnsyncedFile>(std::move(file));
    return status;
  }
};

}  // namespace

std::unique_ptr<rocksdb::Env> make_unsynced_env() {
  return rocksdb::NewCompositeEnv(std::make_shared<UnsyncedFileSystem>());
}

}  // namespace headrace
