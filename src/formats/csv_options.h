#pragma once

#include <optional>
#include <string>

#include "common/options.h"
#include "common/settings.h"
#include "functions/datetime_pattern.h"

namespace headrace {

// Spark's options for CSV, with its defaults. The constructor refuses bad ones.
struct CsvOptions {
  CsvOptions(const Options& options, const Settings& settings, bool for_writing);

  std::string separator;
  std::optional<char> quote;
  std::optional<char> escape;
  std::optional<char> comment;
  bool has_header;
  bool checks_header;  // against the schema's names
  bool is_multi_line;
  bool infers_types;
  bool prefers_dates;
  bool trims_start;
  bool trims_end;
  bool quotes_all;
  std::string null_value;
  std::string empty_value;
  std::string nan_value;
  std::string positive_infinity;
  std::string negative_infinity;
  TimeZone zone;
  // Without a pattern, reading takes what a cast does.
  std::optional<DateTimePattern> date_pattern;
  std::optional<DateTimePattern> timestamp_pattern;
  std::optional<DateTimePattern> timestamp_ntz_pattern;
};

}  // namespace headrace
