#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "functions/interval.h"
#include "functions/time_zone.h"

namespace headrace {

// The proleptic Gregorian calendar, and the text that casts read and write. A date counts days since
// 1970-01-01. A timestamp without a zone is handled as one in TimeZone(), which is UTC.
// Java's patterns are in datetime_pattern.h.

// Spark's years go far beyond std::chrono::year.
struct CivilDate {
  int32_t year = 1970;
  int32_t month = 1;
  int32_t day = 1;
};

CivilDate to_civil(int64_t date);
int64_t to_date(CivilDate civil);
// Nothing if there is no such day.
std::optional<int32_t> make_date(int64_t year, int64_t month, int64_t day);
int days_in_month(int64_t year, int month);
// Monday is 0.
inline int weekday_of(int64_t date) { return static_cast<int>(floor_mod(date + 3, 7)); }
int day_of_year(int64_t date);
// In English. January is 1.
std::string_view month_name(int month);
std::string_view weekday_name(int weekday);

inline int32_t date_of(int64_t timestamp, const TimeZone& zone) {
  return static_cast<int32_t>(floor_div(zone.to_local(timestamp), kMicrosPerDay));
}
inline int64_t start_of_day(int64_t date, const TimeZone& zone) {
  return zone.to_instant(multiply_exact(date, kMicrosPerDay));
}

// A day that the new month lacks becomes its last.
int32_t add_months(int32_t date, int64_t months);
// Months and days move the local time; microseconds move the instant.
int64_t add_interval(int64_t timestamp, CalendarInterval interval, const TimeZone& zone);

// "2024", "2024-3" or "2024-03-05", which a space or a T and anything else may follow.
std::optional<int32_t> parse_date(std::string_view text);
// A date, then perhaps a time such as "7:05" or "07:05:09.5", then perhaps a zone, which overrides `zone`.
std::optional<int64_t> parse_timestamp(std::string_view text, const TimeZone& zone);
// The same, but a zone in the text is ignored, or refused.
std::optional<int64_t> parse_timestamp_ntz(std::string_view text, bool allow_zone = true);

// "2024-03-05".
void append_date(std::string& out, int32_t date);
// "2024-03-05 07:05:09.5".
void append_timestamp(std::string& out, int64_t timestamp, const TimeZone& zone);
// ".5", or nothing for zero.
void append_fraction(std::string& out, int64_t micros);

}  // namespace headrace
