#include "formats/column_statistics.h"

#include <cmath>
#include <optional>

#include <arrow/api.h>

#include "common/arrow_status.h"

namespace headrace {
namespace {

template <class Stored, class ArrayType, class Read>
void widen_bounds(ColumnStatistics& statistics, const arrow::Array& array, Read read) {
  const auto& values = static_cast<const ArrayType&>(array);
  const bool has_nulls = values.null_count() > 0;
  using Value = decltype(read(values, 0));
  Value min{};
  Value max{};
  bool is_first = true;
  for (int64_t row = 0; row < values.length(); ++row) {
    if (has_nulls && values.IsNull(row)) continue;
    const Value value = read(values, row);
    if constexpr (std::is_floating_point_v<Value>) {
      if (std::isnan(value)) {
        statistics.has_nan = true;
        continue;
      }
    }
    if (is_first || value < min) min = value;
    if (is_first || max < value) max = value;
    is_first = false;
  }
  if (is_first) return;
  if (const auto* known = std::get_if<Stored>(&statistics.min); !known || min < *known)
    statistics.min = Stored(min);
  if (const auto* known = std::get_if<Stored>(&statistics.max); !known || *known < max)
    statistics.max = Stored(max);
}

template <class Stored, class ArrayType>
void widen_bounds(ColumnStatistics& statistics, const arrow::Array& array) {
  widen_bounds<Stored, ArrayType>(statistics, array,
                                  [](const ArrayType& values, int64_t row) { return values.GetView(row); });
}

std::vector<ColumnStatistics> take_leaves(const Schema& schema, int64_t& remaining) {
  std::vector<ColumnStatistics> columns;
  for (const Field& field : schema) {
    if (remaining == 0) break;
    columns.push_back({.name = field.name, .type = field.type});
    if (field.type.is(TypeId::kStruct)) {
      columns.back().fields = take_leaves(field.type.fields(), remaining);
    } else {
      --remaining;
    }
  }
  return columns;
}

}  // namespace

void ColumnStatistics::add(const arrow::Array& values) {
  nulls += values.null_count();
  switch (type.id()) {
    case TypeId::kByte:
      return widen_bounds<int64_t, arrow::Int8Array>(*this, values);
    case TypeId::kShort:
      return widen_bounds<int64_t, arrow::Int16Array>(*this, values);
    case TypeId::kInt:
      return widen_bounds<int64_t, arrow::Int32Array>(*this, values);
    case TypeId::kLong:
      return widen_bounds<int64_t, arrow::Int64Array>(*this, values);
    case TypeId::kDate:
      return widen_bounds<int64_t, arrow::Date32Array>(*this, values);
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
      return widen_bounds<int64_t, arrow::TimestampArray>(*this, values);
    case TypeId::kFloat:
      return widen_bounds<double, arrow::FloatArray>(*this, values);
    case TypeId::kDouble:
      return widen_bounds<double, arrow::DoubleArray>(*this, values);
    case TypeId::kString:
      return widen_bounds<std::string, arrow::StringArray>(*this, values);
    case TypeId::kDecimal:
      return widen_bounds<arrow::Decimal128, arrow::Decimal128Array>(
          *this, values, [](const arrow::Decimal128Array& decimals, int64_t row) {
            return arrow::Decimal128(decimals.GetValue(row));
          });
    case TypeId::kStruct:
      for (int i = 0; i < std::ssize(fields); ++i) {
        fields[i].add(*unwrap(static_cast<const arrow::StructArray&>(values).GetFlattenedField(i)));
      }
      return;
    default:
      return;
  }
}

std::vector<ColumnStatistics> make_statistics(const Schema& schema, int64_t leaves) {
  return take_leaves(schema, leaves);
}

}  // namespace headrace
