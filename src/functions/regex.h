#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// A regular expression in Java's syntax, with the state of its last search. One thread uses it at a time.
class Regex {
 public:
  // Throws INVALID_PARAMETER_VALUE.PATTERN.
  explicit Regex(std::string_view pattern);
  Regex(Regex&&) noexcept;
  ~Regex();

  // Begins to search `text`.
  void reset(std::string_view text);
  // Moves to the next match, as Matcher.find() does.
  bool find();

  int group_count() const;
  std::optional<int> group_named(std::string_view name) const;
  // A part of the text, or an empty one if the group took no part in the match. Group 0 is the match.
  std::string_view group(int index) const;

 private:
  struct Compiled;

  std::unique_ptr<Compiled> compiled_;
  std::string_view text_;
  size_t next_ = 0;
};

}  // namespace headrace
