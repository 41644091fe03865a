#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/options.h"
#include "storage/storage.h"
#include "types/data_type.h"

namespace headrace {

struct TableEntry {
  std::string name;    // in lower case
  std::string format;  // in lower case
  std::string location;
  bool is_managed = false;       // its files are the catalog's, and are dropped with it
  std::optional<Schema> schema;  // nothing for a Delta table, whose log has it
  Options options;
  std::vector<std::string> partition_by;
};

// The tables of the database "default". Each is one JSON file, <warehouse>/_catalog/<name>.json, which is
// read on every use, so servers may share a warehouse. Thread-safe.
class Catalog {
 public:
  Catalog(Storage& storage, std::string warehouse);

  std::optional<TableEntry> find(const std::string& name) const;
  std::vector<std::string> names() const;
  // Where a table's files go if its creator names no place. Throws if no table can have this name.
  std::string managed_location(const std::string& name) const;

  // Throws TABLE_OR_VIEW_ALREADY_EXISTS if there is one of that name.
  void add(const TableEntry& table);
  void replace(const TableEntry& table);
  // Also removes a managed table's files.
  void drop(const TableEntry& table);

 private:
  std::string entry_path(const std::string& name) const;

  Storage& storage_;
  std::string warehouse_;
};

}  // namespace headrace
