#pragma once

#include <optional>
#include <string>
#include <vector>

#include "functions/function.h"

namespace headrace {

// A column of any type, from the JSON texts of its values.
ArrayPtr json_column(const DataType& type, const std::vector<std::string>& values);

// Each value as show() prints it.
std::vector<std::string> shown(const ArrayPtr& column, const DataType& type);

struct Sample {
  DataType type;
  ArrayPtr column;
};

inline constexpr int64_t kSampleRows = 5;

// For each kind of type, awkward values and a null, as a slice of a longer column.
std::vector<Sample> awkward_samples();

}  // namespace headrace
