// A log that forgets files must write the same checkpoints as one that knows them all.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/error.h"
#include "delta/checkpoint.h"
#include "delta/log.h"
#include "support/exec/test_runtime.h"
#include "support/types/random_columns.h"

namespace headrace::delta {
namespace {

using std::chrono::hours;

class ForgetfulLog : public testing::TestWithParam<KnownFiles> {
 protected:
  ForgetfulLog() {
    metadata_.set_schema({{"n", TypeId::kLong}, {"p", TypeId::kInt}});
    forgetful_.keep_files(GetParam());
    commit({.protocol = Protocol(), .metadata = metadata_});
  }

  // Of a few files, so that each is added, removed and added again.
  Actions changes() {
    Actions actions;
    for (int64_t count = dice_.between(0, 3); count > 0; --count) {
      AddFile file{.path = fmt::format("file{}{}", dice_.pick({"-", "%2D"}), dice_.below(12)),
                   .size = dice_.between(1, 1000),
                   .stats = fmt::format(R"({{"numRecords":{}}})", dice_.below(100))};
      file.partition = {{"p", dice_.one_in(2) ? std::optional<std::string>("1") : std::nullopt}};
      if (dice_.one_in(3)) file.tags = {{"tag", "value"}};
      if (dice_.one_in(3)) file.vector = {"u", "vector", dice_.between(1, 2), 1, 1};
      if (dice_.one_in(3)) {
        actions.removes.push_back(removal_of(file, epoch_millis(now_ - hours(dice_.below(12)))));
      } else {
        actions.adds.push_back(file);
      }
    }
    actions.transactions.push_back({"app", whole_.snapshot().version(), epoch_millis(now_)});
    return actions;
  }

  void commit(const Actions& actions) {
    now_ += hours(1);
    for (Log* log : {&whole_, &forgetful_}) {
      EXPECT_TRUE(log->try_commit(actions));
      log->checkpoint_if_due(now_, Millis(0));
    }
  }

  std::string checkpoint_of(const Log& log) {
    return fmt::format("{}/_delta_log/{:020}.checkpoint.parquet", log.table_path(), log.snapshot().version());
  }

  // Adds keep their order, and tombstones have none.
  std::vector<Json> checkpointed(const Log& log) {
    Actions actions = read_checkpoint(storage_, checkpoint_of(log));
    std::ranges::sort(actions.removes, {}, [](const RemoveFile& file) {
      return std::pair(file.path, file.vector.value_or(DeletionVector()).offset);
    });
    return actions.lines();
  }

  void commit_until_checkpoint() {
    do {
      commit(changes());
    } while (whole_.snapshot().version() % 4 != 0);
  }

  void expect_equal_checkpoints(int count) {
    for (; count > 0; --count) {
      commit_until_checkpoint();
      ASSERT_EQ(checkpointed(forgetful_), checkpointed(whole_));
      ASSERT_EQ(forgetful_.snapshot().known_files(), GetParam());
    }
  }

  Dice dice_{7};
  TestRuntime machine_{std::make_shared<CrashingFileSystem>()};
  Storage& storage_ = machine_.storage;
  Instant now_ = machine_.clock.now();
  Metadata metadata_{.id = "id",
                     .partition_columns = {"p"},
                     .configuration = {{"delta.checkpointInterval", "4"},
                                       {"delta.enableExpiredLogCleanup", "false"},
                                       {"delta.deletedFileRetentionDuration", "interval 10 hours"}}};
  Log whole_{storage_, "/whole"};
  Log forgetful_{storage_, "/forgetful"};
};

TEST_P(ForgetfulLog, CarriesFilesFromOneCheckpointToTheNextWithoutTheCommits) {
  expect_equal_checkpoints(1);
  for (int round = 0; round < 100; ++round) {
    commit(changes());
    commit(changes());
    storage_.remove(commit_path("/forgetful/_delta_log", forgetful_.snapshot().version() - 1));
    ASSERT_NO_FATAL_FAILURE(expect_equal_checkpoints(1));
  }
}

TEST_P(ForgetfulLog, FollowsAChangeOfTheCheckpointsColumns) {
  expect_equal_checkpoints(3);
  metadata_.configuration["delta.checkpoint.writeStatsAsStruct"] = "true";
  metadata_.configuration["delta.checkpoint.writeStatsAsJson"] = "false";
  commit({.metadata = metadata_});
  expect_equal_checkpoints(5);
}

TEST_P(ForgetfulLog, DoesWithoutACheckpointThatIsDamagedOrGone) {
  expect_equal_checkpoints(3);
  storage_.put(checkpoint_of(forgetful_), "damaged");
  expect_equal_checkpoints(3);
  storage_.remove(checkpoint_of(forgetful_));
  expect_equal_checkpoints(3);
}

TEST_P(ForgetfulLog, CarriesMoreFilesThanABatchHolds) {
  Actions many;
  for (int64_t i = 0; i < kBatchRows + 10; ++i) many.adds.push_back({.path = std::to_string(i)});
  commit(many);
  expect_equal_checkpoints(2);
}

TEST_P(ForgetfulLog, GoesOnAfterTheLogIsReadAnew) {
  expect_equal_checkpoints(3);
  const std::string anchor = commit_path("/forgetful/_delta_log", forgetful_.snapshot().version());
  storage_.put(anchor, storage_.read(anchor).value());
  EXPECT_EQ(forgetful_.update().known_files(), KnownFiles::kAll);
  expect_equal_checkpoints(3);
}

TEST_P(ForgetfulLog, WritesNoCheckpointFromOneThatLacksFiles) {
  const Actions table{.protocol = Protocol(), .metadata = metadata_};
  write_checkpoint(storage_, "/first.parquet", table);
  EXPECT_THROW(write_checkpoint(storage_, "/second.parquet", table, CarriedFiles{"/first.parquet", 1}),
               Error);
  EXPECT_FALSE(storage_.stat("/second.parquet"));
}

TEST_P(ForgetfulLog, CarriesNoFileWhoseBytesHaveChanged) {
  Actions table{.protocol = Protocol(), .metadata = metadata_, .adds = {{.path = "QWERTY"}}};
  write_checkpoint(storage_, "/first.parquet", table);
  table.adds.clear();
  const CarriedFiles carried{"/first.parquet", 1, [](const auto&...) { return false; }};
  ASSERT_EQ(write_checkpoint(storage_, "/second.parquet", table, carried).files, 1);

  std::string bytes = storage_.read("/first.parquet").value();
  bytes.at(bytes.find("QWERTY")) ^= 1;
  storage_.put("/first.parquet", bytes);
  EXPECT_THROW(write_checkpoint(storage_, "/third.parquet", table, carried), Error);
}

TEST_P(ForgetfulLog, RecallsFilesAtItsOwnVersion) {
  expect_equal_checkpoints(3);
  EXPECT_THROW(forgetful_.snapshot().tombstones(), Error);
  EXPECT_THROW(forgetful_.snapshot().state(0), Error);
  Log other(storage_, "/forgetful");
  other.update();
  ASSERT_TRUE(other.try_commit({.adds = {{.path = "later"}}}));

  forgetful_.keep_files(KnownFiles::kAll);
  EXPECT_EQ(forgetful_.snapshot().version(), whole_.snapshot().version());
  EXPECT_EQ(Actions{.adds = forgetful_.snapshot().state(0).adds}.lines(),
            Actions{.adds = whole_.snapshot().state(0).adds}.lines());
}

INSTANTIATE_TEST_SUITE_P(All, ForgetfulLog, testing::Values(KnownFiles::kRecent, KnownFiles::kLive));

}  // namespace
}  // namespace headrace::delta
