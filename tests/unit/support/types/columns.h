#pragma once

#include <string>
#include <string_view>

#include <arrow/array.h>
#include <arrow/json/from_string.h>

#include "common/arrow_status.h"
#include "types/arrow_types.h"
#include "types/batch.h"

namespace headrace {

// A column from a JSON array. Timestamps are microseconds.
inline ArrayPtr column_from_json(const DataType& type, std::string_view json) {
  return unwrap(arrow::json::ArrayFromJSONString(to_arrow(type), json));
}

}  // namespace headrace
