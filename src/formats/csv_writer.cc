#include <arrow/api.h>

#include "formats/csv.h"
#include "formats/csv_values.h"
#include "formats/lines.h"

namespace headrace {
namespace {

bool is_space(char c) { return static_cast<unsigned char>(c) <= ' '; }

bool needs_quotes(std::string_view value, bool starts_line, const CsvOptions& options) {
  // Spark's writer guards against '#' even if no comment character is set.
  return options.quotes_all || value.contains(options.separator) || value.contains(*options.quote) ||
         value.contains('\n') || value.contains('\r') ||
         (starts_line && value.starts_with(options.comment.value_or('#')));
}

void append_field(std::string& out, std::optional<std::string_view> field, size_t position,
                  const CsvOptions& options) {
  if (position > 0) out += options.separator;
  std::string_view value = field.value_or(options.null_value);
  while (options.trims_start && !value.empty() && is_space(value.front())) value.remove_prefix(1);
  while (options.trims_end && !value.empty() && is_space(value.back())) value.remove_suffix(1);
  if (field && value.empty()) {
    out += options.empty_value;
  } else if (!options.quote || !needs_quotes(value, position == 0, options)) {
    out += value;
  } else {
    out += *options.quote;
    for (const char c : value) {
      if (c == options.quote || c == options.escape) out += options.escape.value_or(*options.quote);
      out += c;
    }
    out += *options.quote;
  }
}

void encode(const Batch& rows, const Schema& schema, const CsvOptions& options, std::string_view line_end,
            std::string& out) {
  std::vector<ArrayPtr> columns;
  columns.reserve(schema.size());
  for (size_t i = 0; i < schema.size(); ++i)
    columns.push_back(format_csv_column(rows.columns[i], schema[i].type, options));
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (size_t i = 0; i < columns.size(); ++i)
      append_field(out, static_cast<const arrow::StringArray&>(*columns[i])[row], i, options);
    out += line_end;
  }
}

}  // namespace

FileEncoding make_csv_encoding(const Schema& schema, const Options& options, const Settings& settings) {
  check_types(schema, "CSV", [](const DataType& type) {
    return !type.is_nested() && !type.is(TypeId::kNull) && !type.is(TypeId::kBinary) &&
           !type.is(TypeId::kCalendarInterval);
  });
  const CsvOptions csv(options, settings, true);
  std::optional<std::string> header;
  if (csv.has_header) {
    header.emplace();
    for (size_t i = 0; i < schema.size(); ++i) append_field(*header, schema[i].name, i, csv);
  }
  return make_line_encoding(options, ".csv", header,
                            [schema, csv](const Batch& rows, std::string_view line_end, std::string& out) {
                              encode(rows, schema, csv, line_end, out);
                            });
}

}  // namespace headrace
