#include "session/catalog.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "common/error.h"
#include "common/json.h"
#include "session/names.h"
#include "storage/path.h"
#include "types/type_json.h"

namespace headrace {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kEntriesFolder = "_catalog";
constexpr std::string_view kEntrySuffix = ".json";

// A name becomes part of a path, so nothing else may pass.
bool is_valid_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && name != kEntriesFolder && std::ranges::all_of(name, is_allowed);
}

void check_name(std::string_view name) {
  if (!is_valid_name(name)) {
    throw analysis_error(
        "INVALID_SCHEMA_OR_RELATION_NAME",
        fmt::format("`{}` is not a valid name for a table. Valid names only contain alphabet "
                    "characters, numbers and _.",
                    name));
  }
}

// A managed table's location is left out, so that a warehouse can be moved.
std::string serialize(const TableEntry& table) {
  return to_text({{"version", kFormatVersion},
                  {"format", table.format},
                  {"location", table.is_managed ? Json() : Json(table.location)},
                  {"schema", table.schema ? type_to_json(DataType::structure(*table.schema)) : Json()},
                  {"options", table.options.entries()},
                  {"partitionBy", table.partition_by}});
}

TableEntry deserialize(const Json& json) {
  TableEntry table{.format = json.at("format"), .is_managed = json.at("location").is_null()};
  if (!table.is_managed) {
    table.location = json.at("location");
  }
  if (!json.at("schema").is_null()) {
    table.schema = type_from_json(json.at("schema")).fields();
  }
  for (const auto& [name, value] : json.at("options").items()) {
    table.options.set(name, value.get<std::string>());
  }
  json.at("partitionBy").get_to(table.partition_by);
  return table;
}

}  // namespace

Catalog::Catalog(Storage& storage, std::string warehouse)
    : storage_(storage), warehouse_(std::move(warehouse)) {}

std::optional<TableEntry> Catalog::find(const std::string& name) const {
  const std::optional<std::string> text =
      is_valid_name(name) ? storage_.read(entry_path(name)) : std::nullopt;
  if (!text) {
    return std::nullopt;
  }
  try {
    const Json json = Json::parse(*text);
    if (const int version = json.at("version"); version != kFormatVersion) {
      throw unsupported(fmt::format("Version {} of the catalog entry {}", version, entry_path(name)));
    }
    TableEntry table = deserialize(json);
    table.name = name;
    if (table.is_managed) {
      table.location = managed_location(name);
    }
    return table;
  } catch (const Json::exception& error) {
    throw damaged_file(entry_path(name), error.what());
  }
}

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> names;
  for (const std::string& file : storage_.list_names(join_path(warehouse_, kEntriesFolder))) {
    const std::string name = file.substr(0, file.find('.'));
    if (is_valid_name(name) && file.substr(name.size()) == kEntrySuffix) {
      names.push_back(name);
    }
  }
  return names;
}

std::string Catalog::managed_location(const std::string& name) const {
  check_name(name);
  return join_path(warehouse_, name);
}

void Catalog::add(const TableEntry& table) {
  if (!storage_.put_if_absent(entry_path(table.name), serialize(table))) {
    throw table_already_exists(table.name);
  }
}

void Catalog::replace(const TableEntry& table) { storage_.put(entry_path(table.name), serialize(table)); }

void Catalog::drop(const TableEntry& table) {
  // Files go first: after a crash in between, the table can be dropped again.
  if (table.is_managed) {
    storage_.remove(table.location);
  }
  storage_.remove(entry_path(table.name));
}

std::string Catalog::entry_path(const std::string& name) const {
  check_name(name);
  return join_path(join_path(warehouse_, kEntriesFolder), name + std::string(kEntrySuffix));
}

}  // namespace headrace
