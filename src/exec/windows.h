#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "plan/plan.h"

namespace headrace {

// The arithmetic of tumbling and sliding windows, in microseconds since the epoch.
class WindowGrid {
 public:
  explicit WindowGrid(const plan::TimeWindow& window)
      : length_(window.length.count()),
        slide_(window.slide.count()),
        offset_(window.offset.count()),
        pane_(std::gcd(length_, slide_)) {}

  int64_t length() const { return length_; }
  bool is_tumbling() const { return length_ == slide_; }

  // A pane is a stretch of time in which no window starts or ends.
  ArrayPtr pane_starts(const arrow::Array& times) const;

  // Calls visit(start) for each window that holds `time`, latest first.
  template <class Visit>
  void for_each_window(int64_t time, const Visit& visit) const {
    for (int64_t age = phase(time, slide_); age < length_; age += slide_) visit(shifted(time, -age));
  }

  // Addition that stops at the ends of time instead of overflowing.
  static int64_t shifted(int64_t time, int64_t by) {
    int64_t sum = 0;
    if (__builtin_add_overflow(time, by, &sum)) return by > 0 ? INT64_MAX : INT64_MIN;
    return sum;
  }

 private:
  // How long after the start of its period a time lies.
  int64_t phase(int64_t time, int64_t period) const {
    const int64_t remainder = shifted(time, -offset_) % period;
    return remainder < 0 ? remainder + period : remainder;
  }

  int64_t length_;
  int64_t slide_;
  int64_t offset_;
  int64_t pane_;
};

// The microseconds of a timestamp column.
std::span<const int64_t> micros_of(const arrow::Array& times);
ArrayPtr make_times(std::span<const int64_t> micros, const DataType& type = TypeId::kTimestamp);

// A column of `type`, a struct of start and end.
ArrayPtr make_windows(const DataType& type, ArrayPtr starts, ArrayPtr ends);

// What a watermark is compared with: a timestamp column itself, or the ends of a window column.
ArrayPtr event_times(const ArrayPtr& column);

// The rows where a column is not null.
std::vector<uint32_t> valid_rows(const arrow::Array& column);

}  // namespace headrace
