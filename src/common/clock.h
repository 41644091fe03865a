#pragma once

#include <chrono>
#include <stop_token>

namespace headrace {

using Millis = std::chrono::milliseconds;
using Micros = std::chrono::microseconds;
using Instant = std::chrono::sys_time<Millis>;

// The wall clock. Thread-safe; tests replace it.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant now() const = 0;
  // Returns at `deadline`, or as soon as a stop is requested.
  virtual void sleep_until(Instant deadline, std::stop_token stop) = 0;
};

class SystemClock final : public Clock {
 public:
  Instant now() const override;
  void sleep_until(Instant deadline, std::stop_token stop) override;
};

inline int64_t epoch_millis(Instant instant) { return instant.time_since_epoch().count(); }

// Measures durations for reports. No decision may depend on it.
class Stopwatch {
 public:
  Micros elapsed() const { return std::chrono::duration_cast<Micros>(Source::now() - start_); }

 private:
  using Source = std::chrono::steady_clock;
  Source::time_point start_ = Source::now();
};

}  // namespace headrace
