#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/error.h"
#include "functions/json_decoder.h"
#include "functions/json_tape.h"
#include "support/functions/samples.h"

namespace headrace {
namespace {

using testing::ElementsAre;

TEST(JsonTape, RefusesEveryTruncationOfADocument) {
  const std::string_view document =
      R"({"a":[1,-2.5e3,true,null,{"b":"x\u00e9\ud83d\ude00\n and some more"}],"c":{}})";
  JsonTape tape;
  for (size_t length = 0; length < document.size(); ++length) {
    EXPECT_FALSE(tape.parse(std::string(document.substr(0, length)))) << length;
  }
  ASSERT_EQ(tape.parse(document), 0);
  std::string rewritten;
  append_json(rewritten, tape[0]);
  EXPECT_EQ(rewritten, R"({"a":[1,-2500.0,true,null,{"b":"xé😀\n and some more"}],"c":{}})");
}

TEST(JsonTape, BoundsNesting) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(JsonTape().parse(nested(1000)));
  EXPECT_FALSE(JsonTape().parse(nested(1'000'000)));
}

TEST(JsonDecoder, AppliesItsModeToMalformedRecords) {
  const DataType type = DataType::structure({{"k", TypeId::kInt}, {"_corrupt_record", TypeId::kString}});
  const std::vector<std::string_view> records{R"({"k":1})", R"({"k":"x"})", " ", R"([{"k":4},{"k":5}])", "7"};
  const auto decode = [&](std::string_view mode) {
    return JsonDecoder(type, {{"mode", mode}}, {}).decode_records(records);
  };

  const Batch kept = decode("PERMISSIVE");
  EXPECT_THAT(shown(kept.columns[0], TypeId::kInt), ElementsAre("1", "NULL", "4", "5", "NULL"));
  EXPECT_THAT(shown(kept.columns[1], TypeId::kString),
              ElementsAre("NULL", R"({"k":"x"})", "NULL", "NULL", "7"));
  EXPECT_THAT(shown(decode("DROPMALFORMED").columns[0], TypeId::kInt), ElementsAre("1", "4", "5"));
  EXPECT_THAT([&] { decode("FAILFAST"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("MALFORMED_RECORD_IN_PARSING")));
}

}  // namespace
}  // namespace headrace
