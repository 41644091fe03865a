#pragma once

#include <optional>

#include "functions/function.h"

namespace headrace {

// Spark's rules for the casts that a query does not spell out. wider_type() is declared in cast.h.

inline bool is_timestamp(const DataType& type) {
  return type.is(TypeId::kTimestamp) || type.is(TypeId::kTimestampNtz);
}
inline bool is_datetime(const DataType& type) { return type.is(TypeId::kDate) || is_timestamp(type); }
inline bool is_ansi_interval(const DataType& type) {
  return type.is(TypeId::kYearMonthInterval) || type.is(TypeId::kDayTimeInterval);
}
inline bool is_interval(const DataType& type) {
  return is_ansi_interval(type) || type.is(TypeId::kCalendarInterval);
}

// Whether a function that wants `to` accepts `from`.
bool can_cast_implicitly(const DataType& from, const DataType& to, bool ansi);

// The narrowest type that holds both, without reading or writing strings.
std::optional<DataType> wider_type_without_strings(const DataType& left, const DataType& right, bool ansi);

// The type in which two values are compared.
std::optional<DataType> comparison_type(const DataType& left, const DataType& right, bool ansi);

// The decimal type that stands for a numeric type.
DataType decimal_for(const DataType& type);

// The type of a decimal operator's result, which gives up fraction digits before whole ones.
DataType adjusted_decimal(int precision, int scale);

}  // namespace headrace
