#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// What was last compiled from a text, such as a pattern or a zone's name, which seldom differs from row
// to row. A kernel keeps one for a batch, so that threads share nothing.
template <class T>
class LastUsed {
 public:
  template <class Compile>
  T& get(std::string_view text, const Compile& compile) {
    if (!value_ || text != text_) {
      value_.emplace(compile(text));
      text_ = text;
    }
    return *value_;
  }

 private:
  std::string text_;
  std::optional<T> value_;
};

}  // namespace headrace
