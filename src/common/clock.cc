#include "common/clock.h"

#include <condition_variable>
#include <mutex>

namespace headrace {

Instant SystemClock::now() const { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

void SystemClock::sleep_until(Instant deadline, std::stop_token stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, deadline, [] { return false; });
}

}  // namespace headrace
