#include "connectors/file_log.h"

#include <gmock/gmock.h>

#include "common/error.h"
#include "storage/local_storage.h"
#include "support/storage/crashing_file_system.h"

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class FileLogTest : public testing::Test {
 protected:
  static void append(FileLog& log, int64_t batch) { log.append(batch, {Json{{"batch", batch}}}); }

  std::vector<int64_t> logged_batches() {
    std::vector<int64_t> batches;
    for (const Json& line : FileLog(storage_, "/log").read_from(0)) batches.push_back(line.at("batch"));
    return batches;
  }

  std::vector<int64_t> compact_batches() {
    std::vector<int64_t> batches;
    for (const std::string& name : storage_.list_names("/log")) {
      if (name.ends_with(".compact")) batches.push_back(std::stoll(name));
    }
    std::ranges::sort(batches);
    return batches;
  }

  static std::vector<int64_t> up_to(int64_t end) {
    return std::ranges::to<std::vector>(std::views::iota(int64_t{0}, end));
  }

  std::shared_ptr<CrashingFileSystem> disk_ = std::make_shared<CrashingFileSystem>();
  LocalStorage storage_{disk_};
};

TEST_F(FileLogTest, KeepsWhatAnotherWriterLoggedAfterItWasOpened) {
  FileLog stale(storage_, "/log"), current(storage_, "/log");
  append(stale, 0);
  append(current, 1);
  EXPECT_THAT(logged_batches(), ElementsAre(0, 1));
}

TEST_F(FileLogTest, CompactsEverMoreRarelyAndWhereSparkLooks) {
  FileLog log(storage_, "/log");
  std::set<int64_t> compactions;
  for (int64_t batch = 0; batch < 700; ++batch) {
    append(log, batch);
    const std::vector<int64_t> compact = compact_batches();
    compactions.insert_range(compact);
    if (compact.size() < 2) continue;
    const int64_t sparks_interval = compact.back() - compact[compact.size() - 2];
    ASSERT_EQ((batch + 1) / sparks_interval * sparks_interval - 1, compact.back());
  }
  EXPECT_THAT(compactions, ElementsAre(9, 19, 29, 39, 59, 79, 119, 159, 239, 319, 479, 639));
  EXPECT_EQ(logged_batches(), up_to(700));
}

TEST_F(FileLogTest, LosesNothingToRepeatedPowerCuts) {
  for (int64_t round = 0; round < 300; ++round) {
    FileLog log(storage_, "/log");
    int64_t next = log.latest().value_or(-1) + 1;
    disk_->crash_after(round % 37);
    try {
      for (;; ++next) append(log, next);
    } catch (const Error&) {
      disk_->reboot();
    }
    const std::vector<int64_t> batches = logged_batches();
    ASSERT_GE(std::ssize(batches), next);
    ASSERT_EQ(batches, up_to(std::ssize(batches)));
  }
}

TEST_F(FileLogTest, MayBeginAtAnyBatch) {
  FileLog log(storage_, "/log");
  for (const int64_t batch : {16, 17, 18}) append(log, batch);
  EXPECT_THAT(logged_batches(), ElementsAre(16, 17, 18));
}

TEST_F(FileLogTest, RefusesASecondWriter) {
  FileLog first(storage_, "/log");
  FileLog second(storage_, "/log");
  append(first, 0);
  EXPECT_THAT([&] { append(second, 0); }, ThrowsMessage<Error>(HasSubstr("CONCURRENT_STREAM_LOG_UPDATE")));
}

TEST_F(FileLogTest, NoticesAMissingEntry) {
  FileLog log(storage_, "/log");
  for (const int64_t batch : {0, 1, 2}) append(log, batch);
  storage_.remove("/log/1");
  EXPECT_THAT([&] { logged_batches(); }, ThrowsMessage<Error>(HasSubstr("batch 1 is missing")));
}

}  // namespace
}  // namespace headrace
