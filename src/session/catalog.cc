#include "session/catalog.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "common/error.h"
#include "common/untrusted_json.h"
#include "storage/path.h"
#include "types/type_json.h"

namespace headrace {
namespace {

constexpr int kFormatVersion = 2;
constexpr std::string_view kEntriesFolder = "_catalog";
constexpr std::string_view kTableSuffix = ".json";
constexpr std::string_view kDatabaseSuffix = ".db.json";

// A name becomes part of a path, so nothing else may pass.
bool is_valid_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && name != kEntriesFolder && std::ranges::all_of(name, is_allowed);
}

std::string checked(const std::string& name) {
  if (is_valid_name(name)) return name;
  throw analysis_error(
      "INVALID_SCHEMA_OR_RELATION_NAME",
      fmt::format("`{}` is not a valid name for tables/schemas. Valid names only contain alphabet "
                  "characters, numbers and _.",
                  name));
}

std::vector<std::string> names_in(Storage& storage, const std::string& folder, std::string_view suffix) {
  std::vector<std::string> names;
  for (const std::string& file : storage.list_names(folder)) {
    const std::string name = file.substr(0, file.find('.'));
    if (is_valid_name(name) && file.substr(name.size()) == suffix) names.push_back(name);
  }
  return names;
}

template <class Decode>
auto read_entry(Storage& storage, const std::string& path, const Decode& decode)
    -> std::optional<std::invoke_result_t<Decode, Json>> {
  const std::optional<std::string> text = storage.read(path);
  if (!text) return std::nullopt;
  try {
    const Json json = parse_untrusted_json(*text);
    if (const int version = json.at("version"); version < 1 || version > kFormatVersion)
      throw unsupported(fmt::format("Version {} of the catalog entry {}", version, path));
    return decode(json);
  } catch (const Json::exception& error) {
    throw damaged_file(path, error.what());
  }
}

// The usual place is left out, so that a warehouse can be moved.
Json location_json(const std::string& location, const std::string& usual) {
  return location == usual ? Json() : Json(location);
}

std::string location_of(const Json& json, const std::string& usual) {
  return json.at("location").is_null() ? usual : json.at("location").get<std::string>();
}

TableEntry decode_table(const Json& json, const QualifiedName& name, const std::string& usual_location) {
  TableEntry table{.name = name,
                   .format = json.at("format"),
                   .location = location_of(json, usual_location),
                   .is_managed = json.value("managed", json.at("location").is_null()),
                   .partition_by = json.at("partitionBy"),
                   .properties = json.value("properties", Properties())};
  if (!json.at("schema").is_null()) table.schema = type_from_json(json.at("schema")).fields();
  for (const auto& [option, value] : json.at("options").items())
    table.options.set(option, value.get<std::string>());
  if (json.contains("comment")) table.comment = json.at("comment");
  if (json.contains("view")) {
    const Json& view = json.at("view");
    table.view = {view.at("text"), view.at("database"), view.at("queryColumns")};
    if (!table.schema || table.schema->size() != table.view->query_columns.size())
      throw damaged_file(name.quoted(), "the view's columns do not match its query's.");
  }
  return table;
}

}  // namespace

Catalog::Catalog(Storage& storage, std::string warehouse)
    : storage_(storage), warehouse_(std::move(warehouse)) {}

std::optional<DatabaseEntry> Catalog::find_database(const std::string& name) const {
  if (!is_valid_name(name)) return std::nullopt;
  auto found = read_entry(storage_, database_path(name), [&](const Json& json) {
    return DatabaseEntry{name, location_of(json, default_location(name)), json.at("comment"),
                         json.at("properties")};
  });
  if (found || name != kDefaultDatabase) return found;
  return DatabaseEntry{name, warehouse_, "default database"};
}

DatabaseEntry Catalog::database(const std::string& name) const {
  if (std::optional<DatabaseEntry> found = find_database(name)) return *std::move(found);
  throw database_not_found(name);
}

std::vector<std::string> Catalog::database_names() const {
  std::vector<std::string> names = names_in(storage_, join_path(warehouse_, kEntriesFolder), kDatabaseSuffix);
  if (!std::ranges::contains(names, kDefaultDatabase)) names.emplace_back(kDefaultDatabase);
  std::ranges::sort(names);
  return names;
}

std::string Catalog::default_location(const std::string& database) const {
  return database == kDefaultDatabase ? warehouse_ : join_path(warehouse_, checked(database) + ".db");
}

bool Catalog::add(const DatabaseEntry& database) {
  if (find_database(database.name)) return false;
  storage_.make_folder(database.location);
  return storage_.put_if_absent(database_path(database.name), serialize(database));
}

void Catalog::replace(const DatabaseEntry& database) {
  storage_.put(database_path(database.name), serialize(database));
}

void Catalog::drop(const DatabaseEntry& database) {
  for (const TableEntry& table : tables(database.name)) drop(table);
  // Spark also removes whatever else is in the folder, which may be somebody's only copy.
  if (storage_.list_names(database.location).empty()) storage_.remove(database.location);
  storage_.remove(folder_of(database.name));
  storage_.remove(database_path(database.name));
}

std::optional<TableEntry> Catalog::find(const QualifiedName& name) const {
  if (!is_valid_name(name.database) || !is_valid_name(name.table)) return std::nullopt;
  return read_entry(storage_, entry_path(name), [&](const Json& json) {
    return decode_table(json, name, join_path(default_location(name.database), name.table));
  });
}

std::vector<TableEntry> Catalog::tables(const std::string& database) const {
  std::vector<TableEntry> tables;
  for (const std::string& name : names_in(storage_, folder_of(this->database(database).name), kTableSuffix)) {
    if (std::optional<TableEntry> table = find({database, name})) tables.push_back(*std::move(table));
  }
  return tables;
}

std::string Catalog::managed_location(const QualifiedName& name) const {
  const std::string folder = database(name.database).location;
  return join_path(folder, checked(name.table));
}

void Catalog::add(const TableEntry& table) {
  database(table.name.database);
  if (!storage_.put_if_absent(entry_path(table.name), serialize(table)))
    throw table_already_exists(table.name);
}

void Catalog::replace(const TableEntry& table) { storage_.put(entry_path(table.name), serialize(table)); }

void Catalog::rename(TableEntry table, const QualifiedName& name) {
  if (find(name)) throw table_already_exists(name);
  const std::string old_entry = entry_path(table.name);
  const std::string old_location = table.location;
  table.name = name;
  if (table.is_managed) table.location = managed_location(name);
  const bool moves_files = table.location != old_location && storage_.stat(old_location);
  if (moves_files && storage_.stat(table.location)) {
    throw Error(ErrorKind::kRuntime, "LOCATION_ALREADY_EXISTS",
                fmt::format("Cannot name the managed table {}, as its location '{}' already exists.",
                            name.quoted(), table.location));
  }
  // After a crash there may be two entries, and then exactly one of them has the files.
  add(table);
  if (moves_files) storage_.move(old_location, table.location);
  storage_.remove(old_entry);
}

void Catalog::drop(const TableEntry& table) {
  if (!table.view) cache_.remove_readers(table.location);
  // Files go first: after a crash in between, the table can be dropped again.
  if (table.is_managed) storage_.remove(table.location);
  storage_.remove(entry_path(table.name));
}

std::string Catalog::folder_of(const std::string& database) const {
  const std::string root = join_path(warehouse_, kEntriesFolder);
  return database == kDefaultDatabase ? root : join_path(root, checked(database) + ".db");
}

std::string Catalog::entry_path(const QualifiedName& name) const {
  return join_path(folder_of(name.database), checked(name.table) + std::string(kTableSuffix));
}

std::string Catalog::database_path(const std::string& name) const {
  return join_path(join_path(warehouse_, kEntriesFolder), checked(name) + std::string(kDatabaseSuffix));
}

std::string Catalog::serialize(const TableEntry& table) const {
  Json json = {{"version", kFormatVersion},
               {"format", table.format},
               {"location", location_json(table.location, join_path(default_location(table.name.database),
                                                                    table.name.table))},
               {"managed", table.is_managed},
               {"schema", table.schema ? type_to_json(DataType::structure(*table.schema)) : Json()},
               {"options", table.options.entries()},
               {"partitionBy", table.partition_by},
               {"properties", table.properties}};
  if (table.comment) json["comment"] = *table.comment;
  if (const auto& view = table.view)
    json["view"] = {
        {"text", view->text}, {"database", view->database}, {"queryColumns", view->query_columns}};
  return to_text(json);
}

std::string Catalog::serialize(const DatabaseEntry& database) const {
  return to_text({{"version", kFormatVersion},
                  {"location", location_json(database.location, default_location(database.name))},
                  {"comment", database.comment},
                  {"properties", database.properties}});
}

}  // namespace headrace
