#include "session/statements.h"

#include <fmt/format.h>

#include "analyzer/table_names.h"
#include "common/overloaded.h"
#include "common/text.h"
#include "session/local_rows.h"
#include "session/names.h"
#include "session/tables.h"
#include "sql/parser.h"

namespace headrace {
namespace {

Field text_column(std::string name, bool nullable = false) {
  return {std::move(name), TypeId::kString, nullable};
}

QueryPtr run_set(Session& session, const statement::Set& set) {
  if (set.value) {
    session.set(*set.key, *set.value);
  }
  const Settings settings = session.settings();
  std::vector<Row> rows;
  if (set.key) {
    rows.push_back({*set.key, settings.find(*set.key).value_or("<undefined>")});
  } else {
    for (const auto& [key, value] : settings.explicit_values()) {
      rows.push_back({key, value});
    }
  }
  return local_rows({text_column("key"), text_column("value")}, rows);
}

void run_reset(Session& session, const statement::Reset& reset) {
  const Settings settings = session.settings();
  for (const auto& [key, value] : settings.explicit_values()) {
    if (reset.key.value_or(key) == key) {
      session.reset(key);
    }
  }
}

// Whether `query` reads the view `name`, directly or through other views.
bool reads_view(const Session& session, const QueryPtr& query, std::string_view name) {
  bool found = false;
  bind_tables(query, [&](const query::Named& named) {
    found = found || (named.parts.size() == 1 && equals_ignoring_case(named.parts[0], name));
    const QueryPtr view = found ? nullptr : session.find_view(named.parts);
    return view ? view : make_query(query::OneRow{});
  });
  return found;
}

void create_view(Session& session, const statement::CreateView& create) {
  if (!create.temporary || create.global) {
    throw unsupported(create.global ? "A global temporary view" : "A view that is not TEMPORARY");
  }
  if (create.name.size() != 1) {
    throw Error(ErrorKind::kParse, "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS",
                "A temporary view takes a name of one part.");
  }
  const std::string& name = create.name[0];
  if (create.if_not_exists && session.find_view(create.name)) {
    return;
  }
  const QueryPtr query =
      create.columns.empty() ? create.query : make_query(query::ToDf{create.columns}, {create.query});
  session.analyze(query);
  if (create.replace && session.find_view(create.name) && reads_view(session, query, name)) {
    throw analysis_error("RECURSIVE_VIEW", fmt::format("Recursive view `{}` detected.", name));
  }
  session.create_view(name, query, create.replace);
}

void drop_view(Session& session, const statement::DropView& drop) {
  if (drop.name.size() == 1 && session.drop_view(drop.name[0])) {
    return;
  }
  if (session.find_table(drop.name)) {
    throw analysis_error("WRONG_COMMAND_FOR_OBJECT_TYPE",
                         fmt::format("`{}` is a table. Use DROP TABLE instead.", drop.name.back()));
  }
  if (!drop.if_exists) {
    throw table_not_found(drop.name);
  }
}

QueryPtr show_tables(Session& session) {
  std::vector<Row> rows;
  for (const std::string& name : session.catalog().names()) {
    rows.push_back({std::string(kDatabaseName), name, false});
  }
  for (const std::string& name : session.view_names()) {
    rows.push_back({std::string(), name, true});
  }
  return local_rows(
      {text_column("namespace"), text_column("tableName"), {"isTemporary", TypeId::kBoolean, false}}, rows);
}

QueryPtr describe_table(const Session& session, const TableName& name) {
  std::vector<Row> rows;
  for (const Field& field : schema_of(session.analyze(make_query(query::Named{name}))->output)) {
    rows.push_back({field.name, field.type.simple_string(), {}});
  }
  return local_rows({text_column("col_name"), text_column("data_type"), text_column("comment", true)}, rows);
}

// A name need only be unique in its session, so this session's streams come first.
StreamingQueryPtr find_stream(Session& session, const std::string& stream) {
  for (std::vector<StreamingQueryPtr> found : {session.streams().active(), session.all_streams()}) {
    std::erase_if(found, [&](const StreamingQueryPtr& query) {
      return query->name() != stream && query->id() != stream && query->run_id() != stream;
    });
    if (found.size() == 1) return found.front();
    if (found.size() > 1) {
      throw analysis_error(
          "HEADRACE_AMBIGUOUS_STREAM",
          fmt::format("Several active streams are called '{}'. Name one by its runId.", stream));
    }
  }
  throw analysis_error("HEADRACE_STREAM_NOT_FOUND",
                       fmt::format("No active stream has the name or id '{}'.", stream));
}

}  // namespace

QueryPtr run_statement(Session& session, const Statement& statement, const std::stop_token& stop) {
  QueryPtr result = local_rows({}, {});
  std::visit(
      Overloaded{
          [&](const statement::Select& select) { result = select.query; },
          [&](const statement::Set& set) { result = run_set(session, set); },
          [&](const statement::Reset& reset) { run_reset(session, reset); },
          [&](const statement::CreateView& create) { create_view(session, create); },
          [&](const statement::DropView& drop) { drop_view(session, drop); },
          [&](const statement::CreateTable& create) { create_table(session, create, stop); },
          [&](const statement::DropTable& drop) { drop_table(session, drop); },
          [&](const statement::Insert& rows) { insert(session, rows, stop); },
          [&](const statement::Explain& explain) {
            result = single_value("plan", session.explain(explain.query, explain.extended));
          },
          [&](const statement::AlterStream& alter) {
            find_stream(session, alter.stream)->set_partitions(alter.partitions);
          },
          [&](const statement::ShowTables&) { result = show_tables(session); },
          [&](const statement::DescribeTable& describe) { result = describe_table(session, describe.name); },
      },
      statement);
  return result;
}

QueryPtr run_sql(Session& session, std::string_view text, const std::stop_token& stop) {
  return run_statement(session, parse_statement(text), stop);
}

}  // namespace headrace
