#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "functions/time_zone.h"

namespace headrace {

// A pattern of Java's DateTimeFormatter, such as "dd/MMM/yyyy[ HH:mm:ss.SSS XXX]", as Spark restricts it.
// Immutable. Names are in English.
class DateTimePattern {
 public:
  // Throws if the pattern is malformed, or has letters that Spark refuses.
  explicit DateTimePattern(std::string_view pattern);

  // These take the whole text. A zone in it overrides `zone`; the other two ignore it.
  std::optional<int64_t> parse_timestamp(std::string_view text, const TimeZone& zone) const;
  std::optional<int64_t> parse_timestamp_ntz(std::string_view text) const;
  std::optional<int32_t> parse_date(std::string_view text) const;

  // For a timestamp without a zone, pass TimeZone().
  void append_timestamp(std::string& out, int64_t timestamp, const TimeZone& zone) const;
  void append_date(std::string& out, int32_t date) const;

  // A run of one letter, a bracket, or literal text.
  struct Item {
    static constexpr char kLiteral = '\'';

    char letter = kLiteral;
    int count = 0;
    std::string text;
    int digits_after = 0;  // taken by the fixed-width numbers that follow it directly
  };

 private:
  struct Fields;
  std::optional<Fields> parse(std::string_view text) const;

  std::vector<Item> items_;
};

}  // namespace headrace
