#include "state/cold_tier.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/error.h"
#include "support/storage/temp_folder.h"

namespace headrace {
namespace {

TEST(ColdTier, SaysWhenRocksDbHasStoppedForGood) {
  const TempFolder scratch;
  MemoryBudget memory(INT64_MAX);
  ColdTier cold(scratch.path() + "/cold", memory);
  cold.open();
  const std::vector<TableSummary> tables = {{.id = 1, .evicted_through = 5}};
  cold.forget_evicted(tables);

  // Folders take the names that a flush could give its table.
  for (int number = 0; number < 100; ++number)
    std::filesystem::create_directory(cold.folder() / fmt::format("{:06}.sst", number));
  EXPECT_THROW(cold.capture([](const CapturedDatabase&) {}), Error);

  EXPECT_THAT([&] { cold.forget_evicted(tables); },
              testing::Throws<Error>(testing::Property(&Error::condition, "HEADRACE_STATE_STORE_STOPPED")));
}

}  // namespace
}  // namespace headrace
