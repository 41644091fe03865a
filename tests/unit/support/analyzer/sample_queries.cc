#include "support/analyzer/sample_queries.h"

#include "analyzer/analyzer.h"
#include "analyzer/table_names.h"
#include "common/error.h"
#include "sql/parser.h"

namespace headrace {
namespace {

class SampleRelation final : public Relation {
 public:
  SampleRelation(std::string name, std::string_view columns, bool is_streaming)
      : name_(std::move(name)), schema_(parse_ddl_schema(columns)), is_streaming_(is_streaming) {}

  const Schema& schema() const override { return schema_; }
  std::string description() const override { return name_; }
  bool is_streaming() const override { return is_streaming_; }

 private:
  std::string name_;
  Schema schema_;
  bool is_streaming_;
};

QueryPtr look_up(const query::Named& named) {
  const std::string& name = named.parts.back();
  const auto scan = [&](std::string_view columns, bool is_streaming) {
    return make_query(query::Scan{std::make_shared<SampleRelation>(name, columns, is_streaming)});
  };
  if (name == "views") {
    return make_query(query::Watermark{"shown", "5 seconds"},
                      {scan("ad string, shown timestamp, paid int", true)});
  }
  if (name == "clicks") {
    return make_query(query::Watermark{"clicked", "5 seconds"},
                      {scan("target string, clicked timestamp", true)});
  }
  return scan("id int not null, name string, price double, place struct<x: int, y: int>", false);
}

}  // namespace

PlanPtr analyze_sql(std::string_view sql) {
  return analyze(bind_tables(std::get<statement::Select>(parse_statement(sql)).query, look_up), Settings{});
}

std::string condition_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.condition();
  }
  return "no error";
}

}  // namespace headrace
