#pragma once

#include <functional>
#include <future>
#include <stop_token>
#include <string>

namespace headrace {

// Runs housekeeping off a query's path, one task at a time. Only its owner's thread calls it.
class BackgroundWorker {
 public:
  using Task = std::function<void(const std::stop_token&)>;

  // Without a thread of its own it runs each task at once, which makes a run repeatable.
  explicit BackgroundWorker(bool has_thread) : has_thread_(has_thread) {}
  ~BackgroundWorker() { cancel(); }

  bool is_idle() const;
  const std::string& last_task() const { return last_task_; }
  // Waits for the previous task. A failure is logged under `name`, so a task must be one that can be retried.
  void start(std::string name, Task task);
  void wait();
  // Asks the running task to stop, and waits for it.
  void cancel();

 private:
  bool has_thread_;
  std::string last_task_;
  std::stop_source stop_;
  std::future<void> running_;
};

}  // namespace headrace
