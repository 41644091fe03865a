#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace headrace {

// Reads dates, times and intervals from the front of a text. What does not match is left unread.
struct Scanner {
  std::string_view rest;

  bool at_end() const { return rest.empty(); }
  bool at_digit() const { return !rest.empty() && rest.front() >= '0' && rest.front() <= '9'; }

  bool skip(char expected) {
    if (!rest.starts_with(expected)) return false;
    rest.remove_prefix(1);
    return true;
  }

  // Reads an optional sign, and gives 1 or -1.
  int sign() {
    if (skip('-')) return -1;
    skip('+');
    return 1;
  }

  // Reads from `least` to `most` digits, which is at most 18.
  std::optional<int64_t> number(size_t least, size_t most) {
    Scanner ahead = *this;
    int64_t value = 0;
    size_t digits = 0;
    for (; digits < most && ahead.at_digit(); ++digits, ahead.rest.remove_prefix(1)) {
      value = value * 10 + (ahead.rest.front() - '0');
    }
    if (digits < least) return std::nullopt;
    *this = ahead;
    return value;
  }

  // Reads up to `most` digits of a fraction of a second, as microseconds.
  int64_t fraction(size_t most = SIZE_MAX) {
    int64_t micros = 0;
    for (int64_t weight = 100'000; most > 0 && at_digit(); --most, weight /= 10, rest.remove_prefix(1)) {
      micros += weight * (rest.front() - '0');
    }
    return micros;
  }
};

}  // namespace headrace
