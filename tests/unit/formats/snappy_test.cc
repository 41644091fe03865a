#include "formats/snappy.h"

#include <arrow/util/compression.h>
#include <gtest/gtest.h>

#include "support/common/dice.h"

namespace headrace {
namespace {

using namespace std::string_literals;

std::optional<std::string> decompress(std::string_view block) {
  const size_t size = snappy_size(block).value_or(0);
  std::vector<char> out(size + kSnappySlack);
  const std::vector<char> exact(std::from_range, block);  // so that a sanitizer sees a read past its end
  if (!decompress_snappy({exact.data(), exact.size()}, {out.data(), size})) return std::nullopt;
  return std::string(out.data(), size);
}

std::string compress(std::string_view text) {
  const auto codec = arrow::util::Codec::Create(arrow::Compression::SNAPPY).ValueOrDie();
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.begin());
  std::string block(codec->MaxCompressedLen(std::ssize(text), bytes), '\0');
  block.resize(
      codec->Compress(std::ssize(text), bytes, std::ssize(block), reinterpret_cast<uint8_t*>(block.data()))
          .ValueOrDie());
  return block;
}

// Stretches of noise, and repeats of every length and distance.
std::string repetitive_text(Dice& dice) {
  std::string text = "x";
  for (int64_t stretches = dice.pick({1, 10, 1000}); stretches > 0; --stretches) {
    const size_t distance = dice.between(1, std::min<int64_t>(std::ssize(text), dice.pick({3, 40, 70'000})));
    const bool is_noise = dice.one_in(2);
    for (int64_t left = dice.between(1, dice.pick({8, 70, 400})); left > 0; --left)
      text += is_noise ? static_cast<char>(dice.bits()) : text[text.size() - distance];
  }
  return text;
}

TEST(Snappy, DecodesWhatTheLibraryEncodes) {
  EXPECT_EQ(decompress(compress("")), "");
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const std::string text = repetitive_text(dice);
    ASSERT_EQ(decompress(compress(text)), text) << seed;
  }
}

TEST(Snappy, DecodesTheWidestNumbers) {
  EXPECT_EQ(decompress("\x07\xfc\x01\0\0\0xy\x13\x02\0\0\0"s), "xyxyxyx");
}

TEST(Snappy, RefusesDamage) {
  EXPECT_EQ(decompress(""), std::nullopt);
  EXPECT_EQ(decompress("\x05\0x\x01\0"s), std::nullopt) << "a copy from no distance";
  EXPECT_EQ(decompress("\x05\0x\x01\x02"s), std::nullopt) << "a copy from before the start";
  EXPECT_EQ(decompress("\x04\0x\x01\x01"s), std::nullopt) << "more than it says";
  Dice dice(1);
  const std::string block = compress(repetitive_text(dice) + std::string(100, 'y'));
  for (size_t size = 0; size < block.size(); size += 1 + size / 50)
    EXPECT_EQ(decompress(block.substr(0, size)), std::nullopt) << size;
}

}  // namespace
}  // namespace headrace
