#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace headrace {

struct CalendarInterval {
  int32_t months = 0;
  int32_t days = 0;
  int64_t micros = 0;
};

// Reads text such as "10 minutes" or "interval 1 day -2.5 seconds", as in windows, watermarks and triggers.
std::optional<CalendarInterval> parse_interval(std::string_view text);

}  // namespace headrace
