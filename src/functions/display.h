#pragma once

#include <span>
#include <string>

#include "functions/function.h"

namespace headrace {

struct ShowOptions {
  int64_t rows = 20;      // more rows than this add the line "only showing top N rows"
  int64_t truncate = 20;  // the widest cell, or 0 for no limit
  bool vertical = false;
};

// The table that DataFrame.show() prints.
std::string show_string(const Schema& schema, const Batch& rows, const ShowOptions& options,
                        const Settings& settings);

// A one-value array as it appears in a column's name: 1, 2.5, text, NULL, DATE '2024-01-31'.
std::string literal_name(const ArrayPtr& value, const DataType& type, const Settings& settings);

}  // namespace headrace
