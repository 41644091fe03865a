#include "cluster/errands.h"

#include <vector>

namespace headrace::cluster {

Errands::~Errands() {
  std::unique_lock lock(mutex_);
  is_ending_ = true;
  wanted_.notify_all();
  // An errand may start another.
  for (std::thread& thread : threads_) {
    lock.unlock();
    thread.join();
    lock.lock();
  }
}

std::future<void> Errands::start(std::move_only_function<void()> errand) {
  // The future shares the task's state, but must not keep what the errand holds.
  std::packaged_task<void()> task([errand = std::move(errand)] mutable { std::exchange(errand, nullptr)(); });
  std::future<void> ended = task.get_future();
  if (!has_threads_) {
    task();
    return ended;
  }
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(task));
  if (waiting_.size() > idle_) threads_.emplace_back(&Errands::serve, this);
  wanted_.notify_one();
  return ended;
}

void Errands::for_each(size_t count, const std::function<void(size_t)>& errand) {
  std::vector<std::future<void>> all;
  all.reserve(count);
  for (size_t index = 0; index < count; ++index) all.push_back(start([&errand, index] { errand(index); }));
  for (const std::future<void>& each : all) each.wait();
  for (std::future<void>& each : all) each.get();
}

void Errands::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    wanted_.wait(lock, [this] { return is_ending_ || !waiting_.empty(); });
    --idle_;
    if (waiting_.empty()) return;
    std::packaged_task<void()> task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace headrace::cluster
