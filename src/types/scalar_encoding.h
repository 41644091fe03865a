#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <arrow/type_fwd.h>

#include "types/value_codec.h"

namespace headrace {

// What the value and key codecs share. A value is a tag byte, 0 for null and 1 otherwise, and then:
//   a number, boolean, date, time or ANSI interval   one word: a 64-bit integer or double; zero if null
//   a decimal or calendar interval                   Arrow's 16 bytes; zeros if null
//   a string or binary, unless null                  a varint length and the bytes
//   an array or map, unless null                     a varint count, and the elements or key-value structs
//   a struct, unless null                            its fields
// Narrow numbers are widened so that a key keeps its bytes, and its slot, when its type is widened.

inline constexpr size_t kWordValueBytes = 9;
inline constexpr size_t kWideValueBytes = 17;

template <class T>
int64_t to_word(T value, Fidelity fidelity) {
  if constexpr (std::is_floating_point_v<T>) {
    if (fidelity == Fidelity::kNormalized) {
      value = std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value + T{0};  // -0 + 0 is 0
    }
    return std::bit_cast<int64_t>(static_cast<double>(value));
  } else {
    return value;
  }
}

template <class T>
T from_word(int64_t word) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::bit_cast<double>(word));
  } else {
    return static_cast<T>(word);
  }
}

// Calls visit(ArrowType*) with a null pointer and returns true, if the type is a number that takes one word.
template <class Visit>
bool visit_word_type(arrow::Type::type id, const Visit& visit) {
  const auto call = [&]<class T>() {
    visit(static_cast<T*>(nullptr));
    return true;
  };
  switch (id) {
    case arrow::Type::INT8:
      return call.template operator()<arrow::Int8Type>();
    case arrow::Type::INT16:
      return call.template operator()<arrow::Int16Type>();
    case arrow::Type::INT32:
      return call.template operator()<arrow::Int32Type>();
    case arrow::Type::INT64:
      return call.template operator()<arrow::Int64Type>();
    case arrow::Type::FLOAT:
      return call.template operator()<arrow::FloatType>();
    case arrow::Type::DOUBLE:
      return call.template operator()<arrow::DoubleType>();
    case arrow::Type::DATE32:
      return call.template operator()<arrow::Date32Type>();
    case arrow::Type::TIMESTAMP:
      return call.template operator()<arrow::TimestampType>();
    case arrow::Type::DURATION:
      return call.template operator()<arrow::DurationType>();
    case arrow::Type::INTERVAL_MONTHS:
      return call.template operator()<arrow::MonthIntervalType>();
    default:
      return false;
  }
}

}  // namespace headrace
