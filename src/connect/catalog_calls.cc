#include "connect/catalog_calls.h"

#include <algorithm>

#include <spark/connect/catalog.pb.h>

#include "common/text.h"
#include "connect/data_types.h"
#include "connect/relations.h"
#include "session/local_rows.h"
#include "session/names.h"
#include "session/tables.h"
#include "sql/parser.h"

namespace headrace::connect {
namespace {

Field text(std::string name) { return {std::move(name), TypeId::kString}; }
Field flag(std::string name) { return {std::move(name), TypeId::kBoolean, false}; }

void check_database(std::string_view name) {
  if (!equals_ignoring_case(name, kDatabaseName)) {
    throw database_not_found(name);
  }
}

template <class Call>
TableName table_name(const Call& call) {
  return call.has_db_name() ? TableName{call.db_name(), call.table_name()}
                            : parse_qualified_name(call.table_name());
}

// Whether `name` fits a pattern in which * stands for any text.
bool fits(std::string_view name, std::string_view pattern) {
  const std::vector<std::string_view> pieces = split(pattern, '*');
  if (pieces.size() < 2 || !name.starts_with(pieces.front())) {
    return name == pattern;
  }
  name.remove_prefix(pieces.front().size());
  for (const std::string_view piece : std::span(pieces).subspan(1, pieces.size() - 2)) {
    const size_t position = name.find(piece);
    if (position == std::string_view::npos) {
      return false;
    }
    name.remove_prefix(position + piece.size());
  }
  return name.ends_with(pieces.back());
}

Row view_row(const std::string& name) {
  return {name, {}, std::vector<std::string>{}, {}, std::string("TEMPORARY"), true};
}

Row table_row(const TableEntry& table) {
  return {table.name,
          std::string(kCatalogName),
          std::vector{std::string(kDatabaseName)},
          {},
          std::string(table.is_managed ? "MANAGED" : "EXTERNAL"),
          false};
}

QueryPtr table_rows(const std::vector<Row>& rows) {
  return local_rows({text("name"),
                     text("catalog"),
                     {"namespace", DataType::array(TypeId::kString)},
                     text("description"),
                     text("tableType"),
                     flag("isTemporary")},
                    rows);
}

QueryPtr list_tables(const proto::ListTables& call, Session& session) {
  check_database(call.has_db_name() ? call.db_name() : kDatabaseName);
  const std::string patterns = call.has_pattern() ? to_lower(call.pattern()) : "*";
  const auto is_wanted = [&](std::string_view name) {
    return std::ranges::any_of(split(patterns, '|'),
                               [&](std::string_view pattern) { return fits(name, trim(pattern)); });
  };
  std::vector<Row> rows;
  for (const std::string& name : session.catalog().names()) {
    if (const auto table = is_wanted(name) ? session.catalog().find(name) : std::nullopt) {
      rows.push_back(table_row(*table));
    }
  }
  for (const std::string& name : session.view_names()) {
    if (is_wanted(name)) {
      rows.push_back(view_row(name));
    }
  }
  return table_rows(rows);
}

QueryPtr get_table(const TableName& name, const Session& session) {
  if (session.find_view(name)) {
    return table_rows({view_row(name[0])});
  }
  if (const auto table = session.find_table(name)) {
    return table_rows({table_row(*table)});
  }
  throw table_not_found(name);
}

QueryPtr list_columns(const TableName& name, const Session& session) {
  const auto table = session.find_view(name) ? std::nullopt : session.find_table(name);
  std::vector<Row> rows;
  for (const Field& field : schema_of(session.analyze(make_query(query::Named{name}))->output)) {
    const auto is_field = [&](const std::string& column) { return equals_ignoring_case(column, field.name); };
    const bool is_partition = table && std::ranges::any_of(table->partition_by, is_field);
    rows.push_back({field.name, {}, field.type.simple_string(), field.nullable, is_partition, false, false});
  }
  return local_rows({text("name"), text("description"), text("dataType"), flag("nullable"),
                     flag("isPartition"), flag("isBucket"), flag("isCluster")},
                    rows);
}

QueryPtr create(const proto::CreateTable& call, Session& session) {
  statement::CreateTable create{
      .name = parse_qualified_name(call.table_name()),
      .schema = call.has_schema() ? std::optional(to_type(call.schema()).fields()) : std::nullopt,
      .format = call.source(),
      .location = call.has_path() ? std::optional(call.path()) : std::nullopt,
      .options = to_options(call.options())};
  create_table(session, create);
  return make_query(query::Named{create.name});
}

}  // namespace

QueryPtr run_catalog_call(const proto::Catalog& call, Session& session) {
  using Catalog = proto::Catalog;
  switch (call.cat_type_case()) {
    case Catalog::kCurrentCatalog:
      return single_value("value", std::string(kCatalogName));
    case Catalog::kCurrentDatabase:
      return single_value("value", std::string(kDatabaseName));
    case Catalog::kSetCurrentDatabase:
      check_database(call.set_current_database().db_name());
      return local_rows({}, {});
    case Catalog::kDatabaseExists:
      return single_value("value", equals_ignoring_case(call.database_exists().db_name(), kDatabaseName));
    case Catalog::kListTables:
      return list_tables(call.list_tables(), session);
    case Catalog::kGetTable:
      return get_table(table_name(call.get_table()), session);
    case Catalog::kListColumns:
      return list_columns(table_name(call.list_columns()), session);
    case Catalog::kTableExists: {
      const TableName name = table_name(call.table_exists());
      return single_value("value", session.find_view(name) || session.find_table(name));
    }
    case Catalog::kCreateTable:
      return create(call.create_table(), session);
    case Catalog::kDropTempView:
      return single_value("value", session.drop_view(call.drop_temp_view().view_name()));
    // Headrace caches nothing about a table, so there is nothing to refresh or clear.
    case Catalog::kRefreshTable:
      get_table(parse_qualified_name(call.refresh_table().table_name()), session);
      return local_rows({}, {});
    case Catalog::kRefreshByPath:
    case Catalog::kClearCache:
      return local_rows({}, {});
    default:
      throw unsupported_case<Catalog>("The catalog call", call.cat_type_case());
  }
}

}  // namespace headrace::connect
