#include "simulation.h"

#include <gmock/gmock.h>

#include "common/log.h"

namespace headrace::simulation {
namespace {

using enum Sabotage::Kind;
using testing::HasSubstr;

class SimulationTest : public testing::Test {
 protected:
  SimulationTest() { set_log_level(LogLevel::kOff); }

  // The first violation that says `words`.
  static std::string catch_out(const Sabotage& sabotage, std::string_view words) {
    for (uint64_t seed = 0; seed < 500; ++seed) {
      const std::string violation = simulate(seed, sabotage).violation.value_or("");
      if (violation.contains(words)) return violation;
    }
    return "not caught";
  }
};

TEST_F(SimulationTest, TheFirstSeedsPassAndMeetEveryFault) {
  std::set<std::string> met;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Outcome outcome = simulate(seed);
    EXPECT_EQ(outcome.violation, std::nullopt) << "to replay it: simulate " << seed;
    for (const auto& [name, times] : outcome.tally) met.insert(name);
  }
  EXPECT_THAT(met, testing::UnorderedElementsAre(
                       "crash", "power cut", "I/O error", "ambiguous call", "torn or slow write",
                       "repeated write", "write landing late", "full disk", "read-only folder", "clock jump",
                       "second driver", "repartition", "small memory", "lost worker", "change of workers"));
}

TEST_F(SimulationTest, ASnapshotMayBeCleanedUpWhileAStaleDriverRecoversFromIt) {
  EXPECT_EQ(simulate(13'151).violation, std::nullopt);
}

TEST_F(SimulationTest, AStaleDriverMayPublishAfterTheNewOneHasOpenedItsSink) {
  EXPECT_EQ(simulate(559).violation, std::nullopt);
}

TEST_F(SimulationTest, ASeedReplaysCallForCall) {
  for (uint64_t seed = 0; seed < 20; ++seed) EXPECT_EQ(simulate(seed).trace, simulate(seed).trace) << seed;
}

TEST_F(SimulationTest, CatchesAChangelogThatIsNotSynced) {
  EXPECT_THAT(catch_out({kNoFileSync, "/checkpoint/state/changelogs"}, "DAMAGED"), HasSubstr(".changelog"));
}

TEST_F(SimulationTest, CatchesASinksLogWhoseFolderIsNotSynced) {
  EXPECT_THAT(catch_out({kNoFolderSync, "/out/_"}, "lost rows"), HasSubstr("lost rows"));
}

TEST_F(SimulationTest, CatchesACommitThatIsWrittenBeforeTheSinkHasPublished) {
  EXPECT_THAT(catch_out({kEarlyCommit}, "lost rows"), HasSubstr("lost rows"));
}

}  // namespace
}  // namespace headrace::simulation
