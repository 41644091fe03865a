#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "functions/checked.h"

namespace headrace {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
inline constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;
inline constexpr int64_t kMicrosPerDay = 24 * kMicrosPerHour;

// A region or a fixed offset, as a cheap value. It converts between an instant, in microseconds since
// 1970 in UTC, and a local time, in microseconds since 1970 on the zone's own clocks.
class TimeZone {
 public:
  // UTC, which is also how a timestamp without a zone is treated.
  TimeZone() = default;
  static TimeZone fixed(int64_t offset_seconds);
  // Takes what Spark does: "Europe/Paris", "UTC", "Z", "+05:30", "GMT-8", "PST".
  static std::optional<TimeZone> find(std::string_view name);
  // Throws INVALID_TIMEZONE.
  static TimeZone named(std::string_view name);

  int64_t offset_seconds(int64_t instant) const { return region_ ? region_offset(instant) : offset_seconds_; }
  int64_t to_local(int64_t instant) const {
    return add_exact(instant, offset_seconds(instant) * kMicrosPerSecond);
  }
  // A time that clocks skip moves later by the length of the gap. One that they repeat is its first
  // occurrence, unless the second has the offset that held at the instant `near`.
  int64_t to_instant(int64_t local, std::optional<int64_t> near = {}) const;

  std::string id() const;
  std::string abbreviation(int64_t instant) const;

 private:
  int64_t region_offset(int64_t instant) const;

  const std::chrono::time_zone* region_ = nullptr;
  int32_t offset_seconds_ = 0;
  bool is_named_utc_ = true;
};

}  // namespace headrace
