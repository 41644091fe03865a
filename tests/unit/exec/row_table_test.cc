#include "exec/row_table.h"

#include <map>
#include <random>

#include <gtest/gtest.h>

namespace headrace {
namespace {

TEST(RowTable, AgreesWithAMapThroughGrowthAndErasure) {
  const KeyLayout layout{{TypeId::kString}};
  RowTable table(layout, {.fixed_bytes = 8, .blobs = 1});
  std::map<std::string, std::string> model;
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose
  for (int step = 0; step < 100'000; ++step) {
    const uint32_t number = random() % 20'000;
    const std::string key = std::string(number % 70, 'k') + std::to_string(number);  // short and long
    const KeyHash hash{layout.hash(key).probe % 50'000};                             // some collide
    Row row = table.find(key, hash);
    ASSERT_EQ(row != nullptr, model.contains(key));
    if (row != nullptr && random() % 3 == 0) {
      table.erase(row);
      model.erase(key);
    } else {
      table.blobs(table.upsert(key, hash))[0] += std::to_string(step);
      model[key] += std::to_string(step);
    }
  }
  std::map<std::string, std::string> held;
  for (Row row : table.rows()) held.emplace(table.key(row), table.blobs(row)[0]);
  EXPECT_EQ(held, model);
  EXPECT_EQ(table.size(), model.size());
}

}  // namespace
}  // namespace headrace
