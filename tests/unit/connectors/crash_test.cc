// The sensor pipeline, crashed at every call to the disk in turn, must end as if it had never been.

#include <algorithm>
#include <latch>
#include <set>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "analyzer/analyzer.h"
#include "analyzer/table_names.h"
#include "common/json.h"
#include "common/log.h"
#include "connectors/data_source.h"
#include "exec/execute.h"
#include "functions/display.h"
#include "optimizer/optimizer.h"
#include "sql/parser.h"
#include "streaming/partitioning.h"
#include "streaming/streaming_query.h"
#include "support/exec/test_runtime.h"
#include "support/types/columns.h"

namespace headrace {
namespace {

struct Reading {
  int64_t minute;
  const char* sensor;
  double temperature;
};

// The fourth file has a reading that is late but counted, and one that is too late.
const std::vector<std::vector<Reading>> kFiles = {
    {{1, "a", 70}, {4, "a", 72}, {6, "b", 40}},
    {{8, "a", 80}, {22, "b", 42}},
    {{25, "a", 75}, {13, "b", 44}},
    {{15, "b", 46}, {2, "a", 999}, {33, "a", 60}},
    {{41, "b", 50}, {35, "a", 62}},
};
const std::vector<Reading> kClosingFile = {{100, "a", 0}};

constexpr std::string_view kExpected = R"(+------+------+-----------+
|minute|sensor|temperature|
+------+------+-----------+
|     0|     a|       74.0|
|     0|     b|       40.0|
|    10|     b|       45.0|
|    20|     a|       75.0|
|    20|     b|       42.0|
|    30|     a|       61.0|
|    40|     b|       50.0|
+------+------+-----------+
)";

struct Scenario {
  const char* source;
  const char* sink;
  bool loses_unsynced_writes;
};

// One life of a process.
class Process {
 public:
  Process(const std::shared_ptr<CrashingFileSystem>& disk, const Scenario& scenario, size_t threads = 1)
      : machine_(disk, threads), scenario_(scenario) {
    settings_.set("spark.sql.session.timeZone", "UTC");
    // So that snapshots and clean-ups fall within the run.
    settings_.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", "3");
    settings_.set("spark.sql.streaming.minBatchesToRetain", "2");
  }

  void add_file(const std::vector<Reading>& readings) {
    Json times, sensors, temperatures;
    for (const Reading& reading : readings) {
      times.push_back(reading.minute * 60'000'000);
      sensors.push_back(reading.sensor);
      temperatures.push_back(reading.temperature);
    }
    const Batch rows{{column_from_json(TypeId::kTimestamp, times.dump()),
                      column_from_json(TypeId::kString, sensors.dump()),
                      column_from_json(TypeId::kDouble, temperatures.dump())},
                     std::ssize(readings)};
    const auto writer =
        open_writer({scenario_.source, {"/in"}, {}, schema_}, SaveMode::kAppend, settings_, machine_.runtime);
    writer->write(rows, {});
    writer->prepare();
    writer->commit();
  }

  void run_stream() { start_stream({Trigger::Kind::kAvailableNow})->await_termination(); }

  std::unique_ptr<StreamingQuery> start_stream(Trigger trigger) {
    DataSource source{scenario_.source, {"/in"}, {{"maxFilesPerTrigger", "1"}}};
    if (source.format == "delta") {
      source.options.set("startingVersion", "0");  // in the order written, as a snapshot's files need not be
    } else {
      source.schema = schema_;
    }
    const QueryPtr readings = make_query(query::Scan{open_stream(source, settings_, machine_.runtime)});
    const PlanPtr plan =
        sql("SELECT window, sensor, avg(temperature) AS temperature FROM t GROUP BY window(time, '10 "
            "minutes'), sensor",
            make_query(query::Watermark{"time", "10 minutes"}, {readings}));
    const DataSource target{scenario_.sink, {"/out"}, {}, schema_of(plan->output)};
    return std::make_unique<StreamingQuery>(
        StreamSpec{.plan = plan,
                   .trigger = trigger,
                   .checkpoint = "/checkpoint",
                   .sink = open_sink(target, OutputMode::kAppend, settings_, machine_.runtime),
                   .settings = settings_},
        machine_.runtime);
  }

  std::string output() {
    const QueryPtr table =
        make_query(query::Scan{open_table({scenario_.sink, {"/out"}}, settings_, machine_.runtime)});
    const PlanPtr plan =
        sql("SELECT CAST(window.start AS BIGINT) DIV 60 AS minute, sensor, temperature FROM t ORDER BY 1, 2",
            table);
    const Schema schema = schema_of(plan->output);
    return show_string(schema, concatenate(schema, collect(optimize(plan, settings_), machine_.runtime)), {},
                       settings_);
  }

  Settings& settings() { return settings_; }
  Storage& storage() { return machine_.storage; }

 private:
  PlanPtr sql(std::string_view text, const QueryPtr& table) const {
    const QueryPtr query = std::get<statement::Select>(parse_statement(text)).query;
    return analyze(bind_tables(query, [&](const query::Named&) { return table; }), settings_);
  }

  TestRuntime machine_;
  Scenario scenario_;
  Settings settings_;
  Schema schema_ = parse_ddl_schema("time timestamp, sensor string, temperature double");
};

class CrashTest : public testing::TestWithParam<Scenario> {
 protected:
  Process start() { return {disk_, GetParam()}; }

  void fill_new_disk() {
    disk_ = std::make_shared<CrashingFileSystem>();
    Process process = start();
    for (const auto& file : kFiles) process.add_file(file);
  }

  // Returns whether the disk lasted until the stream had ended.
  bool run_until_crash(int64_t calls) {
    return survives(calls, [&] { start().run_stream(); });
  }

  bool survives(int64_t calls, const std::function<void()>& work) {
    set_log_level(LogLevel::kOff);
    const bool survived = disk_->survives(calls, work);
    GetParam().loses_unsynced_writes ? disk_->reboot() : disk_->restart();
    return survived;
  }

  std::string finish() {
    Process process = start();
    process.add_file(kClosingFile);
    process.run_stream();
    return process.output();
  }

  std::shared_ptr<CrashingFileSystem> disk_;
};

TEST_P(CrashTest, AtEveryCallToTheDisk) {
  int64_t calls = 0;
  for (bool survived = false; !survived; ++calls) {
    fill_new_disk();
    survived = run_until_crash(calls);
    // What a finished query published is durable: five windows have closed by then.
    if (survived) {
      EXPECT_EQ(std::ranges::count(start().output(), '\n'), 4 + 5);
    }
    if (calls % 5 == 0) run_until_crash(calls / 5);  // and sometimes again, in or soon after recovery
    ASSERT_EQ(finish(), kExpected) << "after a crash at call " << calls;
  }
  EXPECT_GT(calls, 200);
  EXPECT_FALSE(start().storage().stat("/checkpoint/state/changelogs/0-0.changelog"))
      << "nothing was cleaned up";
  RecordProperty("crash_points", static_cast<int>(calls));
}

TEST_P(CrashTest, ABatchThatTheSinkPublishedIsAdoptedRatherThanRunAgain) {
  fill_new_disk();
  start().run_stream();
  Process process = start();
  const std::string commit = process.storage().read("/checkpoint/commits/5").value();
  process.storage().remove("/checkpoint/commits/5");
  process.run_stream();
  EXPECT_THAT(commit, testing::HasSubstr(R"("headraceState":"5-0")"));
  EXPECT_EQ(process.storage().read("/checkpoint/commits/5"), commit);
  EXPECT_EQ(finish(), kExpected);
}

using MaintenanceCrashTest = CrashTest;

TEST_P(MaintenanceCrashTest, ARepartitionLeavesTheOldCountOrTheNew) {
  std::set<int64_t> counts;
  bool survived = false;
  for (int64_t calls = 0; !survived; ++calls) {
    fill_new_disk();
    start().run_stream();
    survived = survives(calls, [&] {
      Process process = start();
      process.settings().set("spark.sql.streaming.stateStore.partitions", "7");
      process.run_stream();
    });
    const int64_t count = stored_partition_count({start().storage(), "/checkpoint"}).value();
    EXPECT_TRUE(count == 7 || (count == 200 && !counts.contains(7))) << count;
    counts.insert(count);
    ASSERT_EQ(finish(), kExpected) << "after a crash at call " << calls;
  }
  EXPECT_THAT(counts, testing::ElementsAre(7, 200));
}

TEST_P(MaintenanceCrashTest, WhileAnUploadIsHeldBackAndOldVersionsExpire) {
  bool survived = false;
  for (int64_t calls = 0; !survived; ++calls) {
    fill_new_disk();
    const auto released = std::make_shared<std::latch>(1);
    disk_->before_create([released](const std::string& path) {
      if (path.contains("/state/files/")) released->wait();
    });
    auto process = std::make_unique<Process>(disk_, GetParam(), 2);
    // The snapshot after batch 2 is stuck, while batches 3 to 5 pass the two that are to be retained.
    auto query = process->start_stream({});
    query->process_all_available();
    EXPECT_TRUE(process->storage().stat("/checkpoint/commits/5"));
    EXPECT_TRUE(process->storage().list("/checkpoint/state/snapshots").empty());
    survived = survives(calls, [&] {
      const auto running = std::move(query);
      released->count_down();
      process->add_file(kClosingFile);
      running->process_all_available();
    });
    process.reset();
    ASSERT_EQ(finish(), kExpected) << "after a crash at call " << calls;
  }
}

INSTANTIATE_TEST_SUITE_P(, MaintenanceCrashTest, testing::Values(Scenario{"parquet", "delta", true}));

INSTANTIATE_TEST_SUITE_P(, CrashTest,
                         testing::Values(Scenario{"parquet", "delta", true},
                                         Scenario{"delta", "parquet", true},
                                         Scenario{"parquet", "delta", false}),
                         [](const testing::TestParamInfo<Scenario>& info) {
                           return fmt::format(
                               "{}_to_{}_{}", info.param.source, info.param.sink,
                               info.param.loses_unsynced_writes ? "power_cut" : "process_death");
                         });

}  // namespace
}  // namespace headrace
