#pragma once

#include <memory>

#include <arrow/type_fwd.h>

#include "types/data_type.h"

namespace headrace {

// The one Arrow type that holds a Spark type inside the engine:
//   string: utf8           timestamp: timestamp[us, UTC]   year-month interval: month_interval
//   decimal: decimal128    timestamp_ntz: timestamp[us]    day-time interval: duration[us]
//   date: date32           array: list<element>            calendar interval: month_day_nano_interval
// Every field but a map's key is nullable; what Spark declares stays in the DataType.
std::shared_ptr<arrow::DataType> to_arrow(const DataType& type);
std::shared_ptr<arrow::Schema> to_arrow(const Schema& schema);

// The Spark type for any Arrow type that has one. Others are refused by name.
DataType from_arrow(const arrow::DataType& type);
Schema from_arrow(const arrow::Schema& schema);

}  // namespace headrace
