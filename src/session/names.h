#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/error.h"
#include "plan/statement.h"

namespace headrace {

// Headrace has one catalog with one database.
inline constexpr std::string_view kCatalogName = "spark_catalog";
inline constexpr std::string_view kDatabaseName = "default";

// The lower-case name within that database; nothing if `name` points elsewhere.
std::optional<std::string> name_in_database(const TableName& name);

Error table_not_found(const TableName& name);
Error table_already_exists(std::string_view name);
Error database_not_found(std::string_view name);

}  // namespace headrace
