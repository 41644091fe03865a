#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// The options of a reader or writer. Names ignore case; a malformed value throws an Error that names it.
class Options {
 public:
  Options() = default;
  Options(std::initializer_list<std::pair<std::string_view, std::string_view>> entries);

  void set(std::string_view name, std::string_view value);
  std::optional<std::string> get(std::string_view name) const;
  bool get_boolean(std::string_view name, bool otherwise) const;
  std::optional<int64_t> get_integer(std::string_view name) const;

  // By lower-case name.
  const std::map<std::string, std::string>& entries() const { return entries_; }

 private:
  std::map<std::string, std::string> entries_;
};

}  // namespace headrace
