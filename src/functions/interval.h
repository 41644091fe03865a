#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "functions/checked.h"
#include "types/data_type.h"

namespace headrace {

struct CalendarInterval {
  int32_t months = 0;
  int32_t days = 0;
  int64_t micros = 0;
};

// Reads text such as "10 minutes" or "interval 1 day -2.5 seconds", as in windows, watermarks and triggers.
std::optional<CalendarInterval> parse_interval(std::string_view text);

// The field that a unit such as "hours" or "week" is counted in.
std::optional<IntervalField> interval_field(std::string_view unit);

// An ANSI interval counts months or microseconds. This is how many of them one of `field` is.
int64_t interval_unit(IntervalField field);

// Reads the fields of an ANSI interval type: "1-2" for YEAR TO MONTH, "-1 02:03:04.5" for DAY TO SECOND.
// It also takes the form that append_ansi_interval() writes.
std::optional<int64_t> parse_ansi_interval(std::string_view text, const DataType& type);

// "INTERVAL '1 02:03' DAY TO MINUTE".
void append_ansi_interval(std::string& out, int64_t value, const DataType& type);
// "1 years 2 days 3.5 seconds".
void append_interval(std::string& out, CalendarInterval interval);

}  // namespace headrace
