#include "functions/time_formats.h"

#include "common/error.h"
#include "functions/datetime.h"

namespace headrace {

TimeFormats::TimeFormats(const Options& options, const Settings& settings)
    : zone_(TimeZone::named(options.get("timeZone").value_or(settings.time_zone()))),
      date_(options.get("dateFormat"), "yyyy-MM-dd"),
      timestamp_(options.get("timestampFormat"), "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"),
      timestamp_ntz_(options.get("timestampNTZFormat"), "yyyy-MM-dd'T'HH:mm:ss.SSS") {
  if (!options.get("locale").value_or("en").starts_with("en"))
    throw unsupported("A locale other than English");
  if (options.get_boolean("enableDateTimeParsingFallback", false))
    throw unsupported("The option enableDateTimeParsingFallback");
}

std::optional<int32_t> TimeFormats::parse_date(std::string_view text) const {
  return date_.is_given ? date_.pattern.parse_date(text) : headrace::parse_date(text);
}

std::optional<int64_t> TimeFormats::parse_timestamp(std::string_view text) const {
  return timestamp_.is_given ? timestamp_.pattern.parse_timestamp(text, zone_)
                             : headrace::parse_timestamp(text, zone_);
}

std::optional<int64_t> TimeFormats::parse_timestamp_ntz(std::string_view text) const {
  return timestamp_ntz_.is_given ? timestamp_ntz_.pattern.parse_timestamp_ntz(text)
                                 : headrace::parse_timestamp_ntz(text, false);
}

void TimeFormats::append_date(std::string& out, int32_t date) const { date_.pattern.append_date(out, date); }

void TimeFormats::append_timestamp(std::string& out, int64_t timestamp) const {
  timestamp_.pattern.append_timestamp(out, timestamp, zone_);
}

void TimeFormats::append_timestamp_ntz(std::string& out, int64_t timestamp) const {
  timestamp_ntz_.pattern.append_timestamp(out, timestamp, TimeZone());
}

}  // namespace headrace
