#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <thread>

namespace headrace::cluster {

// Threads for calls that mostly wait, of which there are as many as there are such calls. They are kept for
// the next ones, with their allocators' caches. Thread-safe. Destroying it waits for the errands.
class Errands {
 public:
  // Without threads it runs each errand on its caller's, which makes a run repeatable.
  explicit Errands(bool has_threads = true) : has_threads_(has_threads) {}
  ~Errands();

  bool has_threads() const { return has_threads_; }

  // It begins at once.
  std::future<void> start(std::move_only_function<void()> errand);
  // Runs errand(0) to errand(count - 1) side by side, and throws the first failure once all have ended.
  void for_each(size_t count, const std::function<void(size_t)>& errand);

 private:
  void serve();

  const bool has_threads_;
  std::mutex mutex_;  // guards the rest
  std::condition_variable wanted_;
  std::deque<std::packaged_task<void()>> waiting_;
  size_t idle_ = 0;
  bool is_ending_ = false;
  std::list<std::thread> threads_;
};

}  // namespace headrace::cluster
