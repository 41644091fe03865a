#include "formats/file_format.h"

#include <algorithm>

#include <fmt/format.h>

namespace headrace {
namespace {

bool holds_throughout(const DataType& type, const std::function<bool(const DataType&)>& test) {
  return test(type) && std::ranges::all_of(type.fields(), [&](const Field& field) {
           return holds_throughout(field.type, test);
         });
}

}  // namespace

Error failed_read(std::string_view subclass, std::string_view path, std::string_view cause) {
  return {ErrorKind::kSpark,
          fmt::format("FAILED_READ_FILE.{}", subclass),
          fmt::format("Encountered error while reading file {}. {}", path, cause),
          {{"path", std::string(path)}}};
}

void check_types(const Schema& schema, std::string_view format,
                 const std::function<bool(const DataType&)>& allowed) {
  for (const Field& column : schema) {
    if (holds_throughout(column.type, allowed)) continue;
    throw analysis_error(
        "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
        fmt::format("The {} datasource doesn't support the column `{}` of the type \"{}\".", format,
                    column.name, column.type.sql()),
        {{"format", std::string(format)}, {"columnName", column.name}, {"columnType", column.type.sql()}});
  }
}

}  // namespace headrace
