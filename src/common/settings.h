#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/clock.h"

namespace headrace {

// A session's configuration, as a value: a query works on the copy taken when it started.
// known_settings.cc lists every setting that Headrace reads, with its type and default.
class Settings {
 public:
  // Throws if the value does not suit a known setting, or asks for results that Headrace cannot give.
  void set(std::string_view key, std::string_view value);
  void unset(std::string_view key);

  // The value that was set, else the default, else nothing.
  std::optional<std::string> find(std::string_view key) const;
  bool is_set(std::string_view key) const { return values_.contains(key); }
  const std::map<std::string, std::string, std::less<>>& explicit_values() const { return values_; }

  // For known settings that have a default.
  std::string text(std::string_view key) const;
  bool boolean(std::string_view key) const;
  int64_t integer(std::string_view key) const;
  int64_t bytes(std::string_view key) const;
  Millis duration(std::string_view key) const;

  bool ansi() const { return boolean("spark.sql.ansi.enabled"); }
  std::string time_zone() const { return text("spark.sql.session.timeZone"); }

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace headrace
