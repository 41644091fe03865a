#pragma once

#include <string>
#include <type_traits>

#include "types/batch.h"

namespace headrace {

// Spark's order of single values: NaN is above all other numbers, and equal to itself.

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return __builtin_isnan(value);
  } else {
    return false;
  }
}

template <class T>
bool is_equal(T left, T right) {
  return left == right || (is_nan(left) && is_nan(right));
}

template <class T>
bool is_less(T left, T right) {
  return left < right || (is_nan(right) && !is_nan(left));
}

// Appends bytes that compare as the value does, with nulls first. Its type is orderable.
// These bytes are stored in checkpoints, and must not change.
void append_sort_key(std::string& out, const arrow::Array& column, int64_t row, const DataType& type);

}  // namespace headrace
