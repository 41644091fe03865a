#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "formats/csv_options.h"
#include "types/batch.h"

namespace headrace {

// Turns the texts of one column, nothing for a null, into values. What is not of the type becomes null too.
using CsvParser = std::function<ArrayPtr(std::span<const std::optional<std::string_view>> texts)>;

// The type is not nested, and the options outlive the parser.
CsvParser make_csv_parser(const DataType& type, const CsvOptions& options);

// A column as the strings that are written for it.
ArrayPtr format_csv_column(const ArrayPtr& column, const DataType& type, const CsvOptions& options);

}  // namespace headrace
