#pragma once

#include <cstdint>

namespace headrace {

// Integer arithmetic with the meaning of its namesakes in java.lang.Math.

[[noreturn]] void throw_overflow();

inline int64_t add_exact(int64_t left, int64_t right) {
  int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) [[unlikely]] {
    throw_overflow();
  }
  return sum;
}

inline int64_t subtract_exact(int64_t left, int64_t right) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(left, right, &difference)) [[unlikely]] {
    throw_overflow();
  }
  return difference;
}

inline int64_t multiply_exact(int64_t left, int64_t right) {
  int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product)) [[unlikely]] {
    throw_overflow();
  }
  return product;
}

inline int32_t to_int_exact(int64_t value) {
  if (value != static_cast<int32_t>(value)) [[unlikely]] {
    throw_overflow();
  }
  return static_cast<int32_t>(value);
}

// The divisor is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t floor_mod(int64_t value, int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
}

// Java's cast to long: NaN gives zero, and what is out of range the nearest end.
inline int64_t saturate_to_long(double value) {
  if (value >= 0x1p63) return INT64_MAX;
  if (value >= -0x1p63) return static_cast<int64_t>(value);
  return value < 0 ? INT64_MIN : 0;
}

}  // namespace headrace
