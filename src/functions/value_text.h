#pragma once

#include <functional>
#include <string>

#include "functions/function.h"
#include "functions/time_zone.h"

namespace headrace {

enum class TextStyle {
  kCast,     // as CAST(x AS STRING)
  kJava,     // the same outside ANSI mode, and in JSON: a decimal below 0.000001 has an exponent
  kDisplay,  // as show(): NULL in capitals, and binaries in hexadecimal
};

// Appends the text of one row, which may be null.
using TextFormatter = std::function<void(std::string& out, int64_t row)>;

// The column must outlive the formatter.
TextFormatter make_text_formatter(const arrow::Array& column, const DataType& type, const TimeZone& zone,
                                  TextStyle style);

// The text of each row of `column` that is not null, as a string column.
ArrayPtr format_rows(const ArrayPtr& column, const TextFormatter& format);

// One value, for a message.
std::string value_text(const Vector& column, int64_t row, const DataType& type, const TimeZone& zone = {});

}  // namespace headrace
