// What SQL means is tested through the server. These are the parser's own promises.

#include "sql/parser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/error.h"

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string failure_of(const std::string& statement) {
  try {
    parse_statement(statement);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

std::string repeated(std::string_view text, int times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

TEST(Parser, PointsAtASyntaxError) {
  EXPECT_EQ(failure_of("SELECT a\nFROM é WHERE a +) 1"),
            "[PARSE_SYNTAX_ERROR] Syntax error at or near ')'. (line 2, pos 16)\n\n"
            "== SQL ==\nFROM é WHERE a +) 1\n----------------^^^");
}

TEST(Parser, RefusesByNameWhatIsNotBuilt) {
  EXPECT_THAT(failure_of("CONVERT TO DELTA t"), HasSubstr("SQL's CONVERT TO DELTA is not supported"));
  EXPECT_THAT(failure_of("SELECT * FROM t TABLESAMPLE (BUCKET 1 OUT OF 2 ON a)"),
              HasSubstr("is not supported"));
}

TEST(Parser, BoundsEveryKindOfNesting) {
  const auto many = [](std::string_view text) { return repeated(text, 50'000); };
  for (const std::string& statement :
       {"SELECT " + many("("), "SELECT " + many("- ") + "a", "SELECT " + many("NOT ") + "a",
        "SELECT a" + many("+a"), "SELECT a" + many("[0]"), "SELECT " + many("f("),
        "SELECT " + many("CASE WHEN "), "SELECT a::" + many("array<"), many("("),
        "SELECT * FROM " + many("("), "SELECT * FROM t" + many(", t"), "SELECT 1" + many(" UNION SELECT 1"),
        "SELECT " + repeated("CASE ", 40) + "a" + repeated(" WHEN 1 THEN 1 WHEN 2 THEN 2 END", 40)}) {
    EXPECT_THAT(failure_of(statement), HasSubstr("FAILED_TO_PARSE_TOO_COMPLEX")) << statement.substr(0, 30);
  }
  EXPECT_EQ(failure_of("SELECT a" + many(" OR a")), "");
}

TEST(Parser, TakesWhatIsJustWithinItsLimits) {
  EXPECT_EQ(failure_of("SELECT " + repeated("(", 198) + "1" + repeated(")", 198)), "");
  EXPECT_EQ(failure_of(repeated("SELECT * FROM (", 99) + "SELECT 1" + repeated(")", 99)), "");
  EXPECT_EQ(failure_of("SELECT 1" + repeated(" + 1", 998)), "");
}

TEST(Parser, FailsCleanlyOnEveryPrefixOfAStatement) {
  const std::string statement =
      "WITH w (n) AS (VALUES (1)) SELECT DISTINCT -1.5e2, 'a\\u00e9', `b`.*, CAST(a AS MAP<INT, DECIMAL(3, "
      "1)>), "
      "INTERVAL -'1 2' DAY TO HOUR, count(*) FILTER (WHERE a NOT IN (1)) /* c */ FROM t LEFT JOIN w USING "
      "(n) "
      "LATERAL VIEW explode(a) v AS x GROUP BY a, ROLLUP (b) HAVING x'0A' IS NULL ORDER BY 1 DESC LIMIT 1";
  EXPECT_EQ(failure_of(statement), "");
  for (size_t length = 0; length < statement.size(); ++length)
    EXPECT_NO_THROW(failure_of(statement.substr(0, length)));
}

TEST(Parser, TakesKeywordsAsNames) {
  EXPECT_EQ(
      failure_of("SELECT order, values, left(end, 1) offset, interval AS from FROM limit WHERE date > 1"),
      "");
  EXPECT_THAT(parse_qualified_name("db.`my``table`.select"), ElementsAre("db", "my`table", "select"));
}

TEST(Parser, ReadsEachFormOfASchema) {
  const Schema expected{{"a", TypeId::kInt, false}, {"b c", DataType::array(TypeId::kString)}};
  EXPECT_EQ(parse_ddl_schema("a int not null, `b c` array<string>"), expected);
  EXPECT_EQ(parse_ddl_schema("a: INTEGER NOT NULL, `b c`: ARRAY<VARCHAR(3)>"), expected);
  EXPECT_EQ(parse_ddl_schema("struct<a: int not null, `b c`: array<string>>"), expected);
  EXPECT_EQ(parse_schema_or_type("array<string>"), expected[1].type);
}

TEST(Parser, KeepsASettingsValueAsItIsWritten) {
  const auto set = std::get<statement::Set>(parse_statement("set a.b = it's -- 1=1 ;"));
  EXPECT_EQ(set.key, "a.b");
  EXPECT_EQ(set.value, "it's -- 1=1");
}

}  // namespace
}  // namespace headrace
