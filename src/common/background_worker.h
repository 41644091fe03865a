#pragma once

#include <functional>
#include <future>
#include <stop_token>
#include <string>
#include <vector>

namespace headrace {

// Runs housekeeping off a query's path, one task at a time. Only its owner's thread calls it.
class BackgroundWorker {
 public:
  using Task = std::function<void(const std::stop_token&)>;

  // Without a thread of its own it runs each task at once, which makes a run repeatable.
  explicit BackgroundWorker(bool has_thread) : has_thread_(has_thread) {}
  ~BackgroundWorker() { cancel(); }

  bool is_idle() const;
  // Whether it has been given such a task since it was last idle.
  bool is_busy_with(std::string_view name) const;
  // It runs after the previous task. A failure is logged under `name`, so it must be safe to try again.
  void start(std::string name, Task task);
  void wait();
  // Asks its tasks to stop, and waits for them.
  void cancel();

 private:
  bool has_thread_;
  std::vector<std::string> tasks_;
  std::stop_source stop_;
  std::future<void> running_;
};

}  // namespace headrace
