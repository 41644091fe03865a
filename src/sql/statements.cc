#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/text.h"
#include "sql/grammar.h"

namespace headrace::sql {
namespace {

std::string unquoted(std::string_view text) {
  text = trim(text);
  const bool quoted = text.size() > 1 && text.front() == '`' && text.back() == '`';
  return std::string(quoted ? text.substr(1, text.size() - 2) : text);
}

// A setting's key and value are raw text, which need not be made of SQL's tokens.
std::optional<Statement> read_raw_setting(std::string_view text) {
  text = trim(text);
  while (text.ends_with(';')) text = trim(text.substr(0, text.size() - 1));
  const std::string_view keyword = text.substr(0, text.find_first_of(" \t\r\n"));
  const std::string_view rest = trim(text.substr(keyword.size()));
  const size_t equals = rest.find('=');
  const auto key = rest.empty() ? std::nullopt : std::optional(unquoted(rest.substr(0, equals)));
  if (equals_ignoring_case(keyword, "RESET")) return statement::Reset{key};
  if (!equals_ignoring_case(keyword, "SET") || (key && key->contains(' '))) return std::nullopt;
  if (equals == std::string_view::npos) return statement::Set{key};
  return statement::Set{key, unquoted(rest.substr(equals + 1))};
}

void read_options(Cursor& in, Options& options) {
  in.expect("(");
  do {
    const std::string key =
        in.at_name() ? fmt::format("{}", fmt::join(in.qualified_name(), ".")) : in.take().value;
    in.accept("=");
    if (in.at(Token::Kind::kSymbol) || in.at(Token::Kind::kEnd)) throw in.syntax_error("expected a value");
    options.set(key, in.take().value);
  } while (in.accept(","));
  in.expect(")");
}

// Each is a column's name, or defines a further column.
void read_partitioning(Cursor& in, statement::CreateTable& table) {
  in.expect("(");
  table.partition_by = in.list([&table](Cursor& column) {
    if (column.at("(", 1)) throw unsupported("Partitioning by a transform");
    if (column.at_any({",", ")"}, 1)) return column.name();
    if (!table.schema) table.schema.emplace();
    return table.schema->emplace_back(read_field(column)).name;
  });
  in.expect(")");
}

Statement read_create_table(Cursor& in, bool replace) {
  statement::CreateTable table{.replace = replace, .if_not_exists = in.accept("IF NOT EXISTS")};
  table.name = in.qualified_name();
  if (in.at("(") && !at_query(in, 1)) {
    in.take();
    table.schema = in.list(read_field);
    in.expect(")");
  }
  while (true) {
    if (in.accept("USING")) {
      table.format = fmt::format("{}", fmt::join(in.qualified_name(), "."));
    } else if (in.accept("OPTIONS")) {
      read_options(in, table.options);
    } else if (in.accept("PARTITIONED BY")) {
      read_partitioning(in, table);
    } else if (in.accept("LOCATION")) {
      table.location = in.string();
    } else {
      break;
    }
  }
  in.refuse({"TBLPROPERTIES", "COMMENT", "CLUSTER BY", "CLUSTERED BY", "STORED AS", "ROW FORMAT", "LIKE"});
  if (in.accept("AS") || at_query(in)) table.query = read_query(in);
  return table;
}

Statement read_create(Cursor& in) {
  const bool replace = in.accept("OR REPLACE");
  if (!in.accept_any({"TABLE", "EXTERNAL TABLE"}).empty()) return read_create_table(in, replace);
  statement::CreateView view{.replace = replace};
  view.global = in.accept("GLOBAL");
  view.temporary = !in.accept_any({"TEMPORARY", "TEMP"}).empty();
  if (!in.accept("VIEW")) throw unsupported("SQL's CREATE " + to_upper(in.name()));
  view.if_not_exists = in.accept("IF NOT EXISTS");
  view.name = in.qualified_name();
  if (in.at("(")) view.columns = in.name_list();
  in.refuse({"USING", "COMMENT", "TBLPROPERTIES"});
  in.expect("AS");
  view.query = read_query(in);
  return view;
}

Statement read_insert(Cursor& in) {
  statement::Insert insert{.overwrite = in.accept("OVERWRITE")};
  if (!insert.overwrite) in.expect("INTO");
  in.accept("TABLE");
  insert.table = in.qualified_name();
  in.refuse({"PARTITION", "BY NAME", "REPLACE WHERE"});
  if (in.at("(") && !at_query(in, 1)) insert.columns = in.name_list();
  insert.query = read_query(in);
  return insert;
}

template <class Drop>
Statement read_drop(Cursor& in) {
  const bool if_exists = in.accept("IF EXISTS");
  return Drop{in.qualified_name(), if_exists};
}

Statement read_alter_stream(Cursor& in) {
  std::string stream = in.at_name() ? in.name() : in.string();
  in.expect("SET PARTITIONS");
  const int64_t sign = in.accept("-") ? -1 : 1;
  const std::optional<int64_t> count = parse_integer(in.peek().value);
  if (!count) throw in.syntax_error("expected a number of partitions");
  in.take();
  return statement::AlterStream{std::move(stream), sign * *count};
}

Statement read_command(Cursor& in) {
  if (in.accept("ALTER STREAM")) return read_alter_stream(in);
  if (in.accept("CREATE")) return read_create(in);
  if (in.accept("INSERT")) return read_insert(in);
  if (in.accept("DROP TABLE")) return read_drop<statement::DropTable>(in);
  if (in.accept("DROP VIEW")) return read_drop<statement::DropView>(in);
  if (in.accept("SET TIME ZONE")) return statement::Set{"spark.sql.session.timeZone", in.string()};
  if (in.accept("SHOW TABLES")) {
    if (in.at_name() || in.at(Token::Kind::kString))
      throw unsupported("SHOW TABLES with a database or a pattern");
    return statement::ShowTables{};
  }
  if (in.accept("EXPLAIN")) {
    const bool extended = in.accept_any({"EXTENDED", "FORMATTED", "COST", "CODEGEN"}) == "EXTENDED";
    return statement::Explain{read_query(in), extended};
  }
  if (!in.accept_any({"DESCRIBE", "DESC"}).empty()) {
    if (!in.accept("TABLE") && in.at_name() && in.at_name(1))
      throw unsupported("SQL's DESCRIBE " + to_upper(in.name()));
    return statement::DescribeTable{in.qualified_name()};
  }
  if (in.at_any({"SHOW", "DROP", "SET", "ALTER"}) && in.at_name(1)) {
    throw unsupported("SQL's " + to_upper(in.peek().value + " " + in.peek(1).value));
  }
  in.refuse({"USE",     "MERGE",   "UPDATE",  "DELETE",   "TRUNCATE", "CACHE",   "UNCACHE", "CLEAR CACHE",
             "REFRESH", "ANALYZE", "REPLACE", "OPTIMIZE", "VACUUM",   "RESTORE", "DECLARE", "EXECUTE",
             "BEGIN",   "CALL",    "COMMENT", "LOAD",     "ADD",      "LIST",    "MSCK",    "REPAIR"});
  return statement::Select{read_query(in)};
}

}  // namespace

Statement read_statement(std::string_view text) {
  if (auto setting = read_raw_setting(text)) return *std::move(setting);
  Cursor in(text);
  if (in.at(Token::Kind::kEnd))
    throw in.error_at(in.peek(), "PARSE_EMPTY_STATEMENT", "The statement is empty.");
  Statement statement = read_command(in);
  in.expect_end();
  return statement;
}

}  // namespace headrace::sql
