#include "streaming/checkpoint.h"

#include <gmock/gmock.h>

#include "common/error.h"
#include "streaming/query_layout.h"
#include "streaming/retention.h"
#include "support/exec/test_runtime.h"

namespace headrace {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class CheckpointTest : public testing::Test {
 protected:
  std::shared_ptr<CrashingFileSystem> disk_ = std::make_shared<CrashingFileSystem>();
  LocalStorage storage_{disk_};
};

TEST_F(CheckpointTest, LogsKeepSparksText) {
  const Checkpoint checkpoint(storage_, "/c");
  checkpoint.write_offsets({0},
                           {Instant(5ms), Instant(7ms), {{"k", "v"}}, {R"({"logOffset":0})", std::nullopt}});
  EXPECT_EQ(
      storage_.read("/c/offsets/0"),
      "v1\n{\"batchWatermarkMs\":5,\"batchTimestampMs\":7,\"conf\":{\"k\":\"v\"}}\n{\"logOffset\":0}\n-");
  EXPECT_THAT(checkpoint.read_offsets({0}).ends, ElementsAre(R"({"logOffset":0})", std::nullopt));
  EXPECT_EQ(storage_.read("/c/metadata"), R"({"id":")" + checkpoint.query_id() + R"("})");
}

TEST_F(CheckpointTest, AnOlderRunIsFencedOffEvenIfItsLockIsLost) {
  const Checkpoint older(storage_, "/c");
  const auto in_use = ThrowsMessage<Error>(HasSubstr("is in use by another query"));
  EXPECT_THAT([&] { return Checkpoint(storage_, "/c").epoch(); }, in_use);

  disk_->restart();
  const Checkpoint newer(storage_, "/c");
  EXPECT_EQ(newer.epoch(), older.epoch().next());
  EXPECT_EQ(newer.query_id(), older.query_id());
  newer.write_commit({0}, {});
  EXPECT_THAT([&] { older.check_still_owned(); }, in_use);
  EXPECT_THAT([&] { older.write_commit({0}, {}); }, in_use);
}

TEST_F(CheckpointTest, WhatARunFindsSurvivesAPowerCutThoughItsWriterDidNotSyncIt) {
  const std::vector<std::string> entries = {"/c/offsets/0", "/c/commits/0", "/c/partitions/0",
                                            "/c/sources/0/0"};
  std::ignore = Checkpoint(storage_, "/c");
  for (const std::string& entry : entries) {
    storage_.put(entry + ".staged", "");
    disk_->rename(entry + ".staged", entry);
  }
  std::ignore = Checkpoint(storage_, "/c");
  disk_->reboot();
  for (const std::string& entry : entries) EXPECT_TRUE(storage_.stat(entry)) << entry;
}

TEST_F(CheckpointTest, SparksCheckpointIsRefusedUntouched) {
  storage_.put("/c/offsets/0", "v1\n{}");
  EXPECT_THAT([&] { return Checkpoint(storage_, "/c").epoch(); },
              ThrowsMessage<Error>(HasSubstr("not written by Headrace")));
  EXPECT_THAT(storage_.list_names("/c"), ElementsAre("offsets"));
}

TEST_F(CheckpointTest, ASealedFileOfALaterFormatIsRefusedByName) {
  const std::string line = R"({"format":2})";
  EXPECT_THAT([&] { unseal(line + "\n" + checksum(line) + "\n", "/c/layout"); },
              ThrowsMessage<Error>(HasSubstr("FORMAT] The file /c/layout has format version 2")));
}

TEST_F(CheckpointTest, SourcesAndOperatorsKeepTheirIdsWhenThePlanIsReordered) {
  const Checkpoint checkpoint(storage_, "/c");
  const OperatorLayout join{"symmetricHashJoin", {"int"}, {"string"}, 2},
      counts{"stateStoreSave", {"int"}, {"count"}};
  EXPECT_THAT(bind_layout({{"a", "b", "c"}, {join, counts}}, checkpoint).first_tables, ElementsAre(0, 2));
  checkpoint.write_offsets({0}, {});

  const StoredIds ids = bind_layout({{"c", "moved", "a"}, {counts, join}}, checkpoint);
  EXPECT_THAT(ids.sources, ElementsAre(2, 1, 0));
  EXPECT_THAT(ids.first_tables, ElementsAre(2, 0));
  const QueryLayout without_counts{{"a", "b", "c"}, {join}};
  EXPECT_THAT([&] { bind_layout(without_counts, checkpoint); }, ThrowsMessage<Error>(HasSubstr("NOT_MATCH")));
}

TEST(Retention, KeepsTheLastBatchesAndTheYoungOnes) {
  Retention retention(3, 10s);
  for (int64_t batch = 0; batch < 8; ++batch)
    EXPECT_EQ(retention.committed({batch}, Instant(1s)), std::nullopt);
  EXPECT_EQ(retention.committed({8}, Instant(11s)), BatchId{6});
}

}  // namespace
}  // namespace headrace
