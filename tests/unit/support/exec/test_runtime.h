#pragma once

#include <atomic>
#include <memory>

#include "exec/runtime.h"
#include "storage/local_storage.h"
#include "support/storage/crashing_file_system.h"
#include "support/storage/temp_folder.h"

namespace headrace {

// Moves only when it is told to, or slept on.
class ManualClock final : public Clock {
 public:
  Instant now() const override { return now_; }
  void sleep_until(Instant deadline, std::stop_token) override { now_ = std::max(deadline, now()); }

 private:
  std::atomic<Instant> now_ = Instant(std::chrono::years(55));
};

// One process's view of a disk in memory. With one thread, its calls to the disk are the same in every run.
struct TestRuntime {
  explicit TestRuntime(const std::shared_ptr<CrashingFileSystem>& disk, size_t thread_count = 1,
                       int64_t memory_limit = INT64_MAX)
      : storage(disk), threads(thread_count), memory(memory_limit) {}

  LocalStorage storage;
  ManualClock clock;
  ThreadPool threads;
  MemoryBudget memory;
  TempFolder scratch;
  Runtime runtime{storage, clock, threads, memory, scratch.path()};
};

}  // namespace headrace
