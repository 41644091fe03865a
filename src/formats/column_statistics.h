#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include <arrow/util/decimal.h>

#include "types/batch.h"

namespace headrace {

// What is known of one column, or one field of a struct, in the rows seen so far.
struct ColumnStatistics {
  // Dates and times are integers. Nothing if there is no value, or the type has no useful order.
  using Bound = std::variant<std::monostate, int64_t, double, arrow::Decimal128, std::string>;

  std::string name;
  DataType type;
  int64_t nulls = 0;
  Bound min;
  Bound max;
  bool has_nan = false;                  // the bounds leave it out
  std::vector<ColumnStatistics> fields;  // a struct has these and nothing else

  void add(const arrow::Array& values);
};

// Empty statistics for the first `leaves` columns, where a struct counts as its fields.
std::vector<ColumnStatistics> make_statistics(const Schema& schema, int64_t leaves);

}  // namespace headrace
