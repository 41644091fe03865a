#include <arrow/api.h>
#include <gmock/gmock.h>

#include "common/arrow_status.h"
#include "common/error.h"
#include "connectors/data_source.h"
#include "storage/local_storage.h"
#include "support/storage/crashing_file_system.h"

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// What every exactly-once sink promises the micro-batch loop. The parameter is its format.
class SinkTest : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<Sink> open(int64_t epoch, const std::string& query = "query") {
    return open_sink(table_, OutputMode::kAppend, settings_, runtime_)({query, Epoch{epoch}});
  }

  static std::unique_ptr<Writer> prepare(Sink& sink, int64_t batch, std::optional<int64_t> value) {
    auto writer = sink.begin(BatchId{batch});
    if (value) writer->write({{unwrap(arrow::MakeArrayFromScalar(arrow::Int64Scalar(*value), 1))}, 1}, {});
    writer->prepare();
    return writer;
  }

  std::vector<int64_t> values() {
    std::vector<int64_t> values;
    for (const Split& split : open_table(table_, settings_, runtime_)->splits({{0}})) {
      BatchReader reader = split();
      while (const auto batch = reader()) {
        for (const auto value : static_cast<const arrow::Int64Array&>(*batch->columns[0]))
          values.push_back(*value);
      }
    }
    return values;
  }

  std::shared_ptr<CrashingFileSystem> disk_ = std::make_shared<CrashingFileSystem>();
  LocalStorage storage_{disk_};
  SystemClock clock_;
  ThreadPool threads_{1};
  MemoryBudget memory_{1 << 30};
  Runtime runtime_{storage_, clock_, threads_, memory_};
  Settings settings_;
  DataSource table_{.format = GetParam(), .paths = {"/out"}, .schema = Schema{{"n", TypeId::kLong}}};
};

TEST_P(SinkTest, TellsWhichRunPublishedABatch) {
  prepare(*open(3), 0, 10)->commit();
  prepare(*open(5), 1, std::nullopt)->commit();
  const auto sink = open(6);
  EXPECT_EQ(sink->published_by(BatchId{0}), Epoch{3});
  EXPECT_EQ(sink->published_by(BatchId{1}), Epoch{5});
  EXPECT_EQ(sink->published_by(BatchId{2}), std::nullopt);
  EXPECT_EQ(open(0, "another query")->published_by(BatchId{0}), std::nullopt);
}

TEST_P(SinkTest, OfTwoRunsOnlyOnePublishes) {
  prepare(*open(0), 0, 10)->commit();
  const auto old_run = open(0);
  const auto slow = prepare(*old_run, 1, 11);
  prepare(*open(1), 1, 12)->commit();
  EXPECT_THAT([&] { slow->commit(); }, ThrowsMessage<Error>(HasSubstr("CONCURRENT")));
  EXPECT_THAT(values(), ElementsAre(10, 12));
}

TEST_P(SinkTest, ABatchLandsOnceWhereverThePowerFails) {
  bool has_crashed = true;
  for (int64_t calls = 0; has_crashed; ++calls) {
    table_.paths = {"/out" + std::to_string(calls)};
    prepare(*open(0), 0, 10)->commit();
    has_crashed = !disk_->survives(calls, [&] { prepare(*open(1), 1, 11)->commit(); });
    disk_->reboot();
    prepare(*open(2), 1, 11)->commit();
    ASSERT_THAT(values(), ElementsAre(10, 11)) << "after " << calls << " calls";
  }
}

TEST_P(SinkTest, ABatchThatADeadRunDidNotSyncIsSyncedBeforeItIsSkipped) {
  bool has_crashed = true;
  for (int64_t calls = 0; has_crashed; ++calls) {
    table_.paths = {"/out" + std::to_string(calls)};
    has_crashed = !disk_->survives(calls, [&] { prepare(*open(0), 0, 10)->commit(); });
    disk_->restart();
    prepare(*open(1), 0, 10)->commit();
    disk_->reboot();
    ASSERT_THAT(values(), ElementsAre(10)) << "after " << calls << " calls";
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, SinkTest, testing::Values("parquet", "delta"));

}  // namespace
}  // namespace headrace
