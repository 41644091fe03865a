// An import, its first run and a rewind, each crashed at every call to the disk in turn.

#include <filesystem>
#include <fstream>
#include <sstream>

#include <gmock/gmock.h>

#include "analyzer/analyzer.h"
#include "analyzer/table_names.h"
#include "common/log.h"
#include "connectors/data_source.h"
#include "exec/execute.h"
#include "functions/display.h"
#include "optimizer/optimizer.h"
#include "spark_checkpoint/import_checkpoint.h"
#include "sql/parser.h"
#include "streaming/rewind.h"
#include "streaming/streaming_query.h"
#include "support/exec/test_runtime.h"

namespace headrace {
namespace {

// The job `reordered` of tests/python/spark_jobs.py. Spark had planned, and not committed, its third file.
constexpr const char* kSample = "samples/import_v1";
constexpr std::string_view kExpected = R"(+----+-----+------+
|   k|plain|scaled|
+----+-----+------+
|NULL| NULL|  NULL|
|   a|   49|  4900|
|   b|    5|   500|
|   b|    6|   600|
|   c|   80|  8000|
|   d|    9|   900|
+----+-----+------+
)";

class ImportCrashTest : public testing::Test {
 protected:
  void fill_new_disk() {
    set_log_level(LogLevel::kOff);
    disk_ = std::make_shared<CrashingFileSystem>();
    LocalStorage storage(disk_);
    for (const auto& file : std::filesystem::recursive_directory_iterator(kSample)) {
      if (!file.is_regular_file()) continue;
      std::ostringstream content;
      content << std::ifstream(file.path()).rdbuf();
      storage.put("/job/" + file.path().lexically_relative(kSample).string(), content.str());
    }
  }

  bool survives(int64_t calls, const std::function<void()>& work) {
    const bool survived = disk_->survives(calls, work);
    disk_->reboot();
    return survived;
  }

  void run(const std::string& checkpoint, const std::string& output = "/job/out") const {
    const TestRuntime machine(disk_);
    // This disk's files are from 1970.
    const DataSource source{
        "json", {"/job/in put"}, {{"maxFileAge", "36500d"}}, parse_ddl_schema("k string, t long, v int")};
    const QueryPtr events = sql("SELECT k, timestamp_seconds(t) AS t, v FROM t",
                                make_query(query::Scan{open_stream(source, settings_, machine.runtime)}));
    const PlanPtr plan = analyze(
        sql("SELECT sum(v * 100) AS scaled, k, sum(v) AS plain FROM t GROUP BY k, window(t, '1 minute')",
            make_query(query::Watermark{"t", "1 minute"}, {events})),
        settings_);
    const DataSource target{"parquet", {output}, {}, schema_of(plan->output)};
    StreamingQuery(StreamSpec{.plan = plan,
                              .trigger = {Trigger::Kind::kAvailableNow},
                              .checkpoint = checkpoint,
                              .sink = open_sink(target, OutputMode::kAppend, settings_, machine.runtime),
                              .settings = settings_},
                   machine.runtime)
        .await_termination();
  }

  std::string output(const std::string& folder = "/job/out") const {
    const TestRuntime machine(disk_);
    const QueryPtr table =
        make_query(query::Scan{open_table({"parquet", {folder}}, settings_, machine.runtime)});
    const PlanPtr plan = analyze(sql("SELECT k, plain, scaled FROM t ORDER BY 1, 2", table), settings_);
    const Schema schema = schema_of(plan->output);
    return show_string(schema, concatenate(schema, collect(optimize(plan, settings_), machine.runtime)), {},
                       settings_);
  }

  // What a crashed command has left either runs as if the command had finished, or is refused.
  void expect_all_or_nothing(const std::function<void()>& prepare, const std::function<void()>& make_new) {
    int64_t refusals = 0;
    for (int64_t calls = 0, survived = 0; survived == 0; ++calls) {
      fill_new_disk();
      prepare();
      survived = survives(calls, make_new) ? 1 : 0;
      if (survived == 0 && !LocalStorage(disk_).stat("/job/new/import/begun") &&
          !LocalStorage(disk_).stat("/job/new/offsets/" + std::to_string(kLastOfSpark.value)))
        continue;  // it is as an empty folder
      try {
        run("/job/new", "/job/new out");
        ASSERT_EQ(output("/job/new out"), kExpected) << "after a crash at call " << calls;
      } catch (const Error& error) {
        ASSERT_THAT(error.what(), testing::HasSubstr("HEADRACE_DAMAGED_FILE"));
        ASSERT_EQ(survived, 0);
        ++refusals;
      }
    }
    EXPECT_GT(refusals, 20);
  }

  static QueryPtr sql(std::string_view text, const QueryPtr& table) {
    return bind_tables(std::get<statement::Select>(parse_statement(text)).query,
                       [&](const query::Named&) { return table; });
  }

  static constexpr BatchId kLastOfSpark{3};
  std::shared_ptr<CrashingFileSystem> disk_;
  Settings settings_;
};

TEST_F(ImportCrashTest, TheFirstRunOfAStoredImport) {
  int64_t calls = 0;
  for (bool survived = false; !survived; ++calls) {
    fill_new_disk();
    survived = survives(calls, [&] { run("/job/imported"); });
    run("/job/imported");
    ASSERT_EQ(output(), kExpected) << "after a crash at call " << calls;
  }
  EXPECT_GT(calls, 100);
}

TEST_F(ImportCrashTest, TheImport) {
  expect_all_or_nothing(
      [] {}, [&] { spark::import_checkpoint("/job/spark", "/job/new", TestRuntime(disk_).runtime); });
}

TEST_F(ImportCrashTest, ARewind) {
  expect_all_or_nothing([&] { run("/job/imported"); },
                        [&] {
                          LocalStorage storage(disk_);
                          rewind_checkpoint({storage, "/job/imported"}, kLastOfSpark, "/job/new");
                        });
}

}  // namespace
}  // namespace headrace
