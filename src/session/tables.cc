#include "session/tables.h"

#include <algorithm>

#include <fmt/format.h>

#include "analyzer/calls.h"
#include "common/text.h"
#include "session/names.h"
#include "storage/path.h"

namespace headrace {
namespace {

bool is_delta(const TableEntry& table) { return table.format == "delta"; }

Options without_path(const Options& options) {
  Options rest;
  for (const auto& [name, value] : options.entries()) {
    if (name != "path") {
      rest.set(name, value);
    }
  }
  return rest;
}

TableEntry new_entry(Session& session, const statement::CreateTable& create) {
  const std::optional<std::string> name = name_in_database(create.name);
  if (!name) {
    throw database_not_found(create.name[create.name.size() - 2]);
  }
  const std::string managed_location = session.catalog().managed_location(*name);
  const std::optional<std::string> location = create.location ? create.location : create.options.get("path");
  return {.name = *name,
          .format = session.format_or_default(create.format.value_or("")),
          .location = location ? normalize_path(*location) : managed_location,
          .is_managed = !location,
          .options = without_path(create.options),
          .partition_by = create.partition_by};
}

// The schema that a table of files has when it is read: nullable, with its partition columns last.
Schema stored_schema(Schema schema, const std::vector<std::string>& partition_by) {
  for (size_t i = 0; i < schema.size(); ++i) {
    if (find_field(schema, schema[i].name) != i) {
      throw analysis_error("COLUMN_ALREADY_EXISTS",
                           fmt::format("The column `{}` already exists.", schema[i].name));
    }
  }
  for (const std::string& name : partition_by) {
    const std::optional<size_t> position = find_field(schema, name);
    if (!position) {
      throw analysis_error("COLUMN_NOT_DEFINED_IN_TABLE",
                           fmt::format("The partition column `{}` is not defined in the table.", name));
    }
    std::rotate(schema.begin() + *position, schema.begin() + *position + 1, schema.end());
  }
  return as_nullable(std::move(schema));
}

Schema schema_of_query(const Session& session, const QueryPtr& query) {
  return schema_of(session.analyze(query)->output);
}

QueryPtr no_rows(const Schema& schema) { return make_query(query::Scan{make_local_table(schema, {})}); }

// Makes a table's location readable, and gives the schema of what is there.
Schema prepare_location(Session& session, const TableEntry& table, const std::optional<Schema>& declared) {
  if (declared && is_delta(table)) {
    session.write(no_rows(*declared), write_target(table), SaveMode::kIgnore);
  } else if (declared) {
    session.runtime().storage.make_folder(table.location);
  } else if (table.is_managed) {
    throw analysis_error("UNABLE_TO_INFER_SCHEMA",
                         "A new table needs a list of columns, a query or a location.");
  }
  const QueryPtr rows = session.read({.format = table.format,
                                      .paths = {table.location},
                                      .options = table.options,
                                      .schema = is_delta(table) ? std::nullopt : declared});
  return declared.value_or(schema_of_query(session, rows));
}

TableEntry existing_table(const Session& session, const TableName& name) {
  if (session.find_view(name)) {
    throw analysis_error("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE",
                         fmt::format("`{}` is a view, not a table.", name[0]));
  }
  if (name.size() == 2 && equals_ignoring_case(name[0], "delta")) {
    return {.name = name[1], .format = "delta", .location = name[1]};
  }
  if (std::optional<TableEntry> table = session.find_table(name)) {
    return *std::move(table);
  }
  throw table_not_found(name);
}

// Spark's rule for storing a value: no cast may have to parse text or reinterpret a value.
bool can_store(const DataType& from, const DataType& to) {
  const auto is_datetime = [](const DataType& type) {
    return type.is(TypeId::kDate) || type.is(TypeId::kTimestamp) || type.is(TypeId::kTimestampNtz);
  };
  if (from.id() == to.id()) {
    return std::ranges::equal(from.fields(), to.fields(), can_store, &Field::type, &Field::type);
  }
  return from.is(TypeId::kNull) || (from.is_numeric() && to.is_numeric()) ||
         (is_datetime(from) && is_datetime(to)) || (to.is(TypeId::kString) && !from.is_nested());
}

// The rows of `query` in the table's columns. `names` says which of them each of its own columns is for.
QueryPtr as_table_rows(const Session& session, const QueryPtr& query, std::vector<std::string> names,
                       const Schema& columns) {
  Schema given = schema_of_query(session, query);
  if (names.empty()) {
    std::ranges::transform(columns, std::back_inserter(names), &Field::name);
  }
  if (names.size() != given.size()) {
    throw analysis_error(
        names.size() < given.size() ? "INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS"
                                    : "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS",
        fmt::format("Cannot write {} data columns to {} table columns.", given.size(), names.size()));
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (!find_field(columns, names[i])) {
      throw analysis_error("UNRESOLVED_COLUMN.WITH_SUGGESTION",
                           fmt::format("The table has no column `{}`.", names[i]));
    }
    given[i].name = names[i];
  }
  query::Project project;
  for (const Field& column : columns) {
    const std::optional<size_t> source = find_field(given, column.name);
    if (source && !can_store(given[*source].type, column.type)) {
      throw analysis_error("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
                           fmt::format(R"(Cannot safely cast `{}` from "{}" to "{}".)", column.name,
                                       given[*source].type.sql(), column.type.sql()));
    }
    ExprPtr value = source ? make_expr(expr::Name{{column.name}}) : analysis::null_literal(column.type);
    value = make_expr(expr::Cast{column.type.as_nullable(), CastMode::kAnsi}, {std::move(value)});
    project.items.push_back(make_expr(expr::Alias{{column.name}}, {std::move(value)}));
  }
  return make_query(std::move(project), {make_query(query::ToDf{std::move(names)}, {query})});
}

// Replaces what a table holds, and perhaps its schema, without a moment in which its name is unknown.
void overwrite_table(Session& session, const TableEntry& old, const statement::CreateTable& create,
                     const std::stop_token& stop) {
  TableEntry table = new_entry(session, create);
  if (table.format != old.format) {
    throw unsupported(fmt::format("Replacing a table of the format {} with one of the format {}", old.format,
                                  table.format));
  }
  if (table.is_managed) {
    table.location = old.location;
    table.is_managed = old.is_managed;
  }
  const QueryPtr rows = create.query ? create.query : no_rows(create.schema.value_or(Schema{}));
  DataSource target = write_target(table);
  if (!is_delta(table)) {
    table.schema = stored_schema(schema_of_query(session, rows), table.partition_by);
  } else if (create.replace) {
    target.options.set("overwriteSchema", "true");
  }
  session.write(rows, target, SaveMode::kOverwrite, stop);
  if (is_delta(table)) {
    table.options = old.options;
  }
  session.catalog().replace(table);
}

}  // namespace

DataSource write_target(const TableEntry& table, std::string_view format, const Options& options) {
  if (!format.empty() && !equals_ignoring_case(format, table.format)) {
    throw analysis_error(
        "_LEGACY_ERROR_TEMP_1160",
        fmt::format("The format of the existing table {} is `{}`. It doesn't match the specified "
                    "format `{}`.",
                    table.name, table.format, format));
  }
  DataSource target{.format = table.format,
                    .paths = {table.location},
                    .options = table.options,
                    .partition_by = table.partition_by};
  const Options extra = without_path(options);
  for (const auto& [name, value] : extra.entries()) {
    target.options.set(name, value);
  }
  return target;
}

void create_table(Session& session, const statement::CreateTable& create, const std::stop_token& stop) {
  TableEntry table = new_entry(session, create);
  if (const std::optional<TableEntry> old = session.catalog().find(table.name)) {
    if (create.replace) {
      overwrite_table(session, *old, create, stop);
    } else if (!create.if_not_exists) {
      throw table_already_exists(table.name);
    }
    return;
  }
  if (table.is_managed && !session.runtime().storage.list_names(table.location).empty()) {
    throw Error(ErrorKind::kRuntime, "LOCATION_ALREADY_EXISTS",
                fmt::format("Cannot name the managed table `{}`, as its location '{}' already holds files.",
                            table.name, table.location));
  }
  const Schema schema = stored_schema(
      create.query ? schema_of_query(session, create.query) : prepare_location(session, table, create.schema),
      table.partition_by);
  if (create.query) {
    const bool is_empty = session.runtime().storage.list_names(table.location).empty();
    session.write(create.query, write_target(table), is_empty ? SaveMode::kAppend : SaveMode::kErrorIfExists,
                  stop);
  }
  if (is_delta(table)) {
    table.options = {};  // they were for this one write; a Delta table keeps its properties in its log
  } else {
    table.schema = schema;
  }
  session.catalog().add(table);
}

void drop_table(Session& session, const statement::DropTable& drop) {
  if (drop.name.size() == 1 && session.drop_view(drop.name[0])) {
    return;
  }
  if (const std::optional<TableEntry> table = session.find_table(drop.name)) {
    session.catalog().drop(*table);
  } else if (!drop.if_exists) {
    throw table_not_found(drop.name);
  }
}

void insert(Session& session, const statement::Insert& insert, const std::stop_token& stop) {
  const TableEntry table = existing_table(session, insert.table);
  const Schema columns = schema_of_query(session, make_query(query::Named{insert.table}));
  session.write(as_table_rows(session, session.bind(insert.query), insert.columns, columns),
                write_target(table), insert.overwrite ? SaveMode::kOverwrite : SaveMode::kAppend, stop);
}

statement::CreateTable table_definition(const TableName& name, const DataSource& target) {
  return {.name = name,
          .format = target.format,
          .location = target.paths.empty() ? std::nullopt : std::optional(target.paths[0]),
          .options = target.options,
          .partition_by = target.partition_by};
}

void save_as_table(Session& session, const QueryPtr& query, const TableName& name, const DataSource& target,
                   SaveMode mode, const std::stop_token& stop) {
  statement::CreateTable create = table_definition(name, target);
  create.query = session.bind(query);
  create.if_not_exists = mode == SaveMode::kIgnore;
  const std::optional<TableEntry> table = session.find_table(name);
  if (!table || mode == SaveMode::kIgnore || mode == SaveMode::kErrorIfExists) {
    create_table(session, create, stop);
  } else if (mode == SaveMode::kOverwrite) {
    if (target.format.empty()) {
      create.format = table->format;
    }
    overwrite_table(session, *table, create, stop);
  } else {
    // Delta matches columns by name itself, and may add some.
    QueryPtr rows = create.query;
    if (table->schema) {
      std::vector<std::string> names;
      std::ranges::transform(schema_of_query(session, rows), std::back_inserter(names), &Field::name);
      rows = as_table_rows(session, rows, std::move(names), *table->schema);
    }
    session.write(rows, write_target(*table, target.format, target.options), SaveMode::kAppend, stop);
  }
}

}  // namespace headrace
