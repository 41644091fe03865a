#pragma once

#include <span>
#include <vector>

#include "functions/json_tape.h"
#include "functions/time_formats.h"
#include "types/batch.h"

namespace headrace {

// How well a JSON value suited its type.
enum class JsonFit : uint8_t {
  kGood,
  kPartial,  // a field somewhere in it did not, and is null
  kBad,      // it is null
};

struct JsonColumn {
  ArrayPtr values;
  std::vector<JsonFit> fits;  // for each value; empty if all are good
};

struct JsonConversion {
  const TimeFormats& times;
  bool verbatim_strings = false;  // what is read as a string, but is none, keeps its spelling
};

// Converts parsed values to a column, a field at a time. A null pointer gives null.
JsonColumn json_to_column(std::span<const JsonValue* const> values, const DataType& type,
                          const JsonConversion& conversion);

}  // namespace headrace
