#include "analyzer/analyzer.h"

#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "analyzer/streaming_checks.h"
#include "plan/time_bounds.h"
#include "sql/parser.h"
#include "support/analyzer/sample_queries.h"

namespace headrace {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

// Each column's name and type, with ! if it cannot be null and @ if it is an event time.
std::string columns_text(const Plan& plan) {
  std::vector<std::string> columns;
  columns.reserve(plan.output.size());
  for (const auto& [id, field, delay] : plan.output) {
    columns.push_back(fmt::format("{} {}{}{}", field.name, field.type.simple_string(),
                                  field.nullable ? "" : "!", delay ? "@" : ""));
  }
  return fmt::format("{}", fmt::join(columns, "; "));
}

void expect_columns(const Cases& cases) {
  for (const auto& [sql, columns] : cases) {
    EXPECT_EQ(columns_text(*analyze_sql(sql)), columns) << sql;
  }
}

TEST(Analyzer, NamesAndTypesColumnsAsSparkDoes) {
  expect_columns({
      {"SELECT ID, i.name, place.x FROM items i", "ID int!; name string; x int"},
      {"SELECT id + 1, place.x + price FROM items", "(id + 1) int!; (place.x + price) double"},
      {"SELECT CAST(id AS BIGINT), CAST(id + 1 AS STRING) FROM items",
       "id bigint!; CAST((id + 1) AS STRING) string!"},
      {"SELECT place.* FROM items", "x int; y int"},
      {"SELECT coalesce(name, 'none') FROM items", "coalesce(name, none) string!"},
      {"SELECT count(*), count(DISTINCT name), sum(id) FROM items",
       "count(1) bigint!; count(DISTINCT name) bigint!; sum(id) bigint"},
      {"SELECT id FROM items GROUP BY ROLLUP(id)", "id int"},
      {"SELECT a.id, b.id FROM items a LEFT JOIN items b ON a.id = b.id", "id int!; id int"},
      {"SELECT id FROM items UNION ALL SELECT price FROM items", "id double"},
  });
}

TEST(Analyzer, EventTimeSurvivesOnlyRenamingAndWindows) {
  expect_columns({
      {"SELECT shown AS t, shown + INTERVAL 1 SECOND AS later FROM views", "t timestamp@; later timestamp"},
      {"SELECT window, window.end FROM views GROUP BY window(shown, '10 seconds')",
       "window struct<start:timestamp,end:timestamp>!@; end timestamp"},
      {"SELECT window_time(w) AS t FROM (SELECT window(shown, '10 seconds') AS w FROM views)",
       "t timestamp@"},
  });
}

TEST(Analyzer, RejectsWithSparksConditions) {
  const Cases cases = {
      {"SELECT nme FROM items", "UNRESOLVED_COLUMN.WITH_SUGGESTION"},
      {"SELECT id FROM items a JOIN items b ON a.id = b.id", "AMBIGUOUS_REFERENCE"},
      {"SELECT place.z FROM items", "FIELD_NOT_FOUND"},
      {"SELECT name, count(*) FROM items GROUP BY id", "MISSING_AGGREGATION"},
      {"SELECT name, count(*) FROM items", "MISSING_GROUP_BY"},
      {"SELECT max(sum(id)) FROM items", "NESTED_AGGREGATE_FUNCTION"},
      {"SELECT id FROM items WHERE sum(id) > 1", "INVALID_WHERE_CONDITION"},
      {"SELECT id FROM items WHERE id", "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN"},
      {"SELECT id FROM items ORDER BY 2", "ORDER_BY_POS_OUT_OF_RANGE"},
      {"SELECT id FROM items LIMIT -1", "INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE"},
      {"SELECT id FROM items UNION SELECT id, name FROM items", "NUM_COLUMNS_MISMATCH"},
      {"SELECT window(shown, '5 seconds', '10 seconds') FROM views",
       "DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION"},
      {"SELECT window(shown, 'often') FROM views", "CANNOT_PARSE_INTERVAL"},
  };
  for (const auto& [sql, condition] : cases) {
    EXPECT_EQ(condition_of([&] { analyze_sql(sql); }), condition) << sql;
  }
}

TEST(Analyzer, RefusesShortQueriesThatStandForHugeOnes) {
  std::string aliases = "SELECT id AS a0";
  std::string tables = "WITH t0 AS (SELECT id FROM items)";
  for (int i = 1; i <= 60; ++i) {
    aliases += fmt::format(", a{0} + a{0} AS a{1}", i - 1, i);
    tables += fmt::format(", t{1} AS (SELECT id FROM t{0} UNION ALL SELECT id FROM t{0})", i - 1, i);
  }
  EXPECT_EQ(condition_of([&] { analyze_sql(aliases + " FROM items"); }), "HEADRACE_QUERY_TOO_LARGE");
  EXPECT_EQ(condition_of([&] { analyze_sql(tables + " SELECT id FROM t60"); }), "HEADRACE_QUERY_TOO_LARGE");
}

TEST(StreamingChecks, AllowOnlyTheModesThatSparkDoes) {
  // The modes that are allowed: append, update and complete, by their initials.
  const Cases cases = {
      {"SELECT ad FROM views", "au"},
      {"SELECT ad FROM views LIMIT 1", "a"},
      {"SELECT DISTINCT ad FROM views", "uc"},
      {"SELECT count(*) FROM views GROUP BY window(shown, '1 minute')", "auc"},
      {"SELECT count(*) FROM views GROUP BY ad, session_window(shown, '1 minute')", "ac"},
      {"SELECT ad FROM views GROUP BY ad ORDER BY ad", "c"},
      {"SELECT count(DISTINCT ad) FROM views", ""},
      {"SELECT n FROM (SELECT count(*) AS n FROM views GROUP BY ad) GROUP BY n", ""},
      {"SELECT ad FROM views UNION ALL SELECT name FROM items", ""},
      {"SELECT ad FROM views LEFT JOIN items ON ad = name", "au"},
      {"SELECT ad FROM views RIGHT JOIN items ON ad = name", ""},
      {"SELECT ad FROM views JOIN clicks ON ad = target", "a"},
      {"SELECT ad FROM views LEFT JOIN clicks ON ad = target", ""},
      {"SELECT ad FROM views FULL JOIN clicks ON shown = clicked", "a"},
      {"SELECT ad FROM views LEFT JOIN clicks ON ad = target AND clicked < shown", "a"},
      {"SELECT ad FROM views RIGHT JOIN clicks ON ad = target AND clicked < shown", ""},
  };
  for (const auto& [sql, expected] : cases) {
    const PlanPtr plan = analyze_sql(sql);
    std::string allowed;
    for (const OutputMode mode : {OutputMode::kAppend, OutputMode::kUpdate, OutputMode::kComplete}) {
      if (condition_of([&] { check_streaming_plan(*plan, mode, Settings{}); }) == "no error") {
        allowed += "auc"[std::to_underlying(mode)];
      }
    }
    EXPECT_EQ(allowed, expected) << sql;
  }
}

TEST(TimeBounds, FollowFromTheRangeCondition) {
  // The left side's offset and the right side's, in milliseconds.
  const Cases cases = {
      {"clicked < shown + INTERVAL 10 SECONDS", "-10000 none"},
      {"clicked <= shown + INTERVAL 10 SECONDS", "-10001 none"},
      {"shown > clicked - INTERVAL 10 SECONDS", "-10000 none"},
      {"clicked BETWEEN shown AND shown + INTERVAL 1 MINUTE", "-60001 -1"},
      {"clicked > shown + INTERVAL 2 SECONDS", "none 2000"},
      {"clicked < shown + INTERVAL 1 SECOND AND clicked < shown + INTERVAL 3 SECONDS", "-3000 none"},
      {"clicked < shown + INTERVAL 1 MONTH", "none none"},
      {"(clicked < shown OR paid = 1)", "none none"},
  };
  for (const auto& [range, expected] : cases) {
    const PlanPtr plan = analyze_sql("SELECT ad FROM views JOIN clicks ON ad = target AND " + range);
    const auto text = [&](JoinSide side) {
      const std::optional<Millis> offset = eviction_offset(*find_node<plan::Join>(*plan), side);
      return offset ? std::to_string(offset->count()) : "none";
    };
    EXPECT_EQ(text(JoinSide::kLeft) + " " + text(JoinSide::kRight), expected) << range;
  }
}

TEST(Analyzer, RefusesToFillNullsWithNoValue) {
  const QueryPtr input = std::get<statement::Select>(parse_statement("SELECT 1 AS n")).query;
  EXPECT_EQ(condition_of([&] { analyze(make_query(query::FillNa(), {input}), {}); }),
            "HEADRACE_INVALID_PLAN");
}

}  // namespace
}  // namespace headrace
