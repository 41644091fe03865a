#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/options.h"
#include "plan/query.h"

namespace headrace {

// The parts of a table's or view's name, such as {"default", "events"}.
using TableName = std::vector<std::string>;

namespace statement {

struct Select {
  QueryPtr query;
};
// SET lists the settings, SET key shows one, and SET key = value changes it.
struct Set {
  std::optional<std::string> key;
  std::optional<std::string> value;
};
// Without a key it resets every setting.
struct Reset {
  std::optional<std::string> key;
};
struct CreateView {
  TableName name;
  QueryPtr query;
  std::vector<std::string> columns;  // new names for the query's columns, if not empty
  bool temporary = false;
  bool global = false;
  bool replace = false;
  bool if_not_exists = false;
};
struct DropView {
  TableName name;
  bool if_exists = false;
};
struct CreateTable {
  TableName name;
  std::optional<Schema> schema;
  std::optional<std::string> format;  // USING
  std::optional<std::string> location;
  Options options;
  std::vector<std::string> partition_by;
  QueryPtr query;  // AS SELECT; may be null
  bool replace = false;
  bool if_not_exists = false;
};
struct DropTable {
  TableName name;
  bool if_exists = false;
};
struct Insert {
  TableName table;
  QueryPtr query;
  std::vector<std::string> columns;  // the table's columns that the query fills; all, in order, if empty
  bool overwrite = false;
};
struct Explain {
  QueryPtr query;
  bool extended = false;
};
struct ShowTables {};
struct DescribeTable {
  TableName name;
};

struct AlterStream {
  std::string stream;  // a name, an id or a run's id
  int64_t partitions = 0;
};

}  // namespace statement

// One SQL statement.
using Statement =
    std::variant<statement::Select, statement::Set, statement::Reset, statement::CreateView,
                 statement::DropView, statement::CreateTable, statement::DropTable, statement::Insert,
                 statement::Explain, statement::ShowTables, statement::DescribeTable, statement::AlterStream>;

}  // namespace headrace
