#include <gtest/gtest.h>

#include "support/types/columns.h"
#include "types/keys.h"
#include "types/ordering.h"
#include "types/type_json.h"

namespace headrace {
namespace {

std::vector<std::pair<DataType, const char*>> samples() {
  const DataType point =
      DataType::structure({{"x", TypeId::kInt}, {"tags", DataType::array(TypeId::kString)}});
  return {
      {TypeId::kNull, "[null, null, null]"},
      {TypeId::kBoolean, "[true, null, false]"},
      {TypeId::kByte, "[-128, null, 127]"},
      {TypeId::kLong, "[1, -9223372036854775808, null]"},
      {TypeId::kFloat, "[1.5, -0.0, null]"},
      {DataType::decimal(30, 2), R"(["1.25", null, "-1234567890123456789012345678.90"])"},
      {TypeId::kString, R"(["né", "", null])"},
      {TypeId::kTimestamp, "[0, null, -1]"},
      {TypeId::kCalendarInterval, "[[1, 2, 3000], null, [0, 0, 0]]"},
      {DataType::map(TypeId::kString, point),
       R"([[], null, [["a", {"x": 1, "tags": ["b", null]}], ["c", null]]])"},
  };
}

KeyBatch keys_of(const KeyLayout& layout, const std::vector<const char*>& json) {
  std::vector<ArrayPtr> columns;
  columns.reserve(json.size());
  for (size_t i = 0; i < json.size(); ++i) columns.push_back(column_from_json(layout.types[i], json[i]));
  KeyBatch keys;
  keys.encode(layout, columns, columns[0]->length());
  return keys;
}

TEST(EncodedRows, SlicedColumnsOfEveryTypeRoundTrip) {
  std::vector<DataType> types;
  std::vector<ArrayPtr> columns;
  for (const auto& [type, json] : samples()) {
    types.push_back(type);
    columns.push_back(column_from_json(type, json)->Slice(1));
  }
  EncodedRows rows;
  rows.encode(columns, 2, Fidelity::kExact);
  std::vector<std::string_view> encoded = {rows[0], rows[1]};
  const std::vector<ArrayPtr> decoded = decode_rows(types, encoded);
  for (size_t i = 0; i < types.size(); ++i) EXPECT_TRUE(decoded[i]->Equals(columns[i])) << types[i].sql();
  EXPECT_TRUE(encoded[0].empty() && encoded[1].empty());
}

TEST(Keys, ValuesThatGroupTogetherHaveEqualKeys) {
  const KeyBatch keys = keys_of({{TypeId::kDouble}}, {"[0.0, -0.0, NaN, -NaN, null]"});
  EXPECT_EQ(keys[0], keys[1]);
  EXPECT_EQ(keys[2], keys[3]);
  EXPECT_NE(keys[0], keys[4]);
}

// Checkpoints depend on these. The expected slots are from the xxhash package for Python.
TEST(Keys, SlotsAreStableAndIgnoreWidthAndSuffix) {
  EXPECT_EQ(keys_of({{TypeId::kLong}}, {"[42]"}).hash(0).slot, 15758);
  EXPECT_EQ(keys_of({{TypeId::kShort}}, {"[42]"}).hash(0).slot, 15758);
  const KeyBatch windowed =
      keys_of({{TypeId::kString, TypeId::kTimestamp}, true}, {R"(["a", "a"])", "[0, 600]"});
  EXPECT_EQ(windowed.hash(0).slot, 56237);
  EXPECT_EQ(windowed.hash(1).slot, 56237);
  EXPECT_NE(windowed.hash(0).probe, windowed.hash(1).probe);
}

TEST(Ordering, NullsComeFirstAndNanLast) {
  const ArrayPtr rising =
      column_from_json(DataType::array(TypeId::kDouble), "[null, [], [null], [-1], [-1, 0], [Inf], [NaN]]");
  const Comparator compare = make_comparator(rising, rising);
  for (int64_t i = 0; i < rising->length(); ++i) {
    for (int64_t j = 0; j < rising->length(); ++j) EXPECT_EQ(compare(i, j) <=> 0, i <=> j) << i << " " << j;
  }
}

TEST(TypeJson, EveryTypeRoundTrips) {
  for (const auto& [type, json] : samples())
    EXPECT_EQ(type_from_json(type_to_json(type)), type) << type.sql();
}

}  // namespace
}  // namespace headrace
