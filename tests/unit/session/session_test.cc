#include "session/session.h"

#include <arrow/array.h>
#include <gtest/gtest.h>

#include "session/engine.h"
#include "session/start_stream.h"
#include "session/statements.h"
#include "support/analyzer/sample_queries.h"

// The C++ API. What sessions do is tested through the Python client.
namespace headrace {
namespace {

int64_t only_value(Session& session, std::string_view sql) {
  const QueryResult result = session.collect(run_sql(session, sql));
  return static_cast<const arrow::Int64Array&>(*concatenate(result.schema, result.batches).columns.at(0))
      .Value(0);
}

TEST(Session, RunsSqlWithoutAServer) {
  Engine engine;
  const auto session = engine.session("test");
  run_sql(*session, "CREATE TEMPORARY VIEW numbers AS SELECT id FROM range(10)");
  EXPECT_EQ(only_value(*session, "SELECT sum(id) FROM numbers"), 45);
  EXPECT_EQ(condition_of([&] { only_value(*engine.session("other"), "SELECT id FROM numbers"); }),
            "TABLE_OR_VIEW_NOT_FOUND");
}

TEST(Session, RunsAStreamIntoMemoryUntilItIsClosed) {
  Engine engine;
  const auto session = engine.session("test");
  const StreamRequest request{
      .query = session->read_stream({.format = "rate-micro-batch", .options = {{"rowsPerBatch", "4"}}}),
      .trigger = {.kind = Trigger::Kind::kOnce},
      .name = "numbers",
      .target = {.format = "memory"}};
  EXPECT_TRUE(start_stream(*session, request)->await_termination());
  EXPECT_EQ(only_value(*session, "SELECT sum(value) FROM numbers"), 6);
  EXPECT_TRUE(session->streams().await_any_termination());

  engine.close_session("test");
  EXPECT_EQ(condition_of([&] { start_stream(*session, request); }), "INVALID_HANDLE.SESSION_CLOSED");
}

}  // namespace
}  // namespace headrace
