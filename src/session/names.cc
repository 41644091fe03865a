#include "session/names.h"

#include <fmt/format.h>

#include "analyzer/scope.h"
#include "common/text.h"

namespace headrace {

std::optional<std::string> name_in_database(const TableName& name) {
  const bool is_here = name.size() == 1 ||
                       (name.size() == 2 && equals_ignoring_case(name[0], kDatabaseName)) ||
                       (name.size() == 3 && equals_ignoring_case(name[0], kCatalogName) &&
                        equals_ignoring_case(name[1], kDatabaseName));
  return is_here ? std::optional(to_lower(name.back())) : std::nullopt;
}

Error table_not_found(const TableName& name) {
  const std::string quoted = analysis::backticked(name);
  return analysis_error("TABLE_OR_VIEW_NOT_FOUND",
                        fmt::format("The table or view {} cannot be found.", quoted),
                        {{"relationName", quoted}});
}

Error table_already_exists(std::string_view name) {
  const std::string quoted = analysis::backticked(name);
  return analysis_error("TABLE_OR_VIEW_ALREADY_EXISTS",
                        fmt::format("Cannot create table or view {} because it already exists.", quoted),
                        {{"relationName", quoted}});
}

Error database_not_found(std::string_view name) {
  const std::string quoted = analysis::backticked(name);
  return analysis_error(
      "SCHEMA_NOT_FOUND",
      fmt::format("The schema {} cannot be found. Headrace has only `{}`.", quoted, kDatabaseName),
      {{"schemaName", quoted}});
}

}  // namespace headrace
