#include "formats/snappy.h"

#include <array>
#include <cstdint>
#include <cstring>

#include "common/bytes.h"

namespace headrace {
namespace {

// After its length as a varint, a block is a series of elements: literal bytes, or a copy of earlier output.
// An element is a tag, whose low two bits give its kind, and then a number of up to four bytes.
struct Tag {
  uint32_t number_mask;
  uint16_t offset_base;  // to which a copy adds the number
  uint8_t length;        // 0 for a long literal, whose length is the number plus one
  uint8_t number_bytes;
};

constexpr int kLongestShortLiteral = 60;

constexpr bool is_literal(uint8_t tag) { return (tag & 3) == 0; }

constexpr Tag describe(uint8_t tag) {
  int length = (tag >> 2) + 1, number_bytes = (tag & 3) == 3 ? 4 : tag & 3, offset_base = 0;
  if (is_literal(tag) && length > kLongestShortLiteral) {
    number_bytes = length - kLongestShortLiteral;
    length = 0;
  } else if ((tag & 3) == 1) {
    length = (tag >> 2 & 7) + 4;
    offset_base = tag >> 5 << 8;
  }
  return {static_cast<uint32_t>((uint64_t{1} << 8 * number_bytes) - 1), static_cast<uint16_t>(offset_base),
          static_cast<uint8_t>(length), static_cast<uint8_t>(number_bytes)};
}

constexpr auto kTags = [] {
  std::array<Tag, 256> tags{};
  for (size_t tag = 0; tag < tags.size(); ++tag) tags[tag] = describe(tag);
  return tags;
}();

std::optional<size_t> take_size(std::string_view& block) {
  size_t size = 0;
  for (int shift = 0; shift < 32 && !block.empty(); shift += 7) {
    const auto byte = take_raw<uint8_t>(block);
    size |= size_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return size;
  }
  return std::nullopt;
}

constexpr size_t kBlock = 32;

// Moves at least `length` bytes, which are at most two blocks.
inline void move_blocks(const char* from, char* to, size_t length) {
  using Block = std::array<char, kBlock>;
  store(to, load<Block>(from));
  if (length > kBlock) store(to + kBlock, load<Block>(from + kBlock));
}

class Decoder {
 public:
  Decoder(std::string_view block, std::span<char> out)
      : in_(block.begin()), in_end_(block.end()), begin_(out.data()), size_(out.size()) {}

  bool decode() {
    while (in_ != in_end_) {
      decode_short_elements();
      if (in_ != in_end_ && !decode_element()) return false;
    }
    return done_ == size_;
  }

 private:
  // Short elements are moved in blocks of fixed size. Writers put a copy after each literal, so a turn takes
  // both: finding the next tag then waits for less than if each element could be of either kind.
  void decode_short_elements() {
    constexpr size_t kTurnBytes = 4 * kBlock + 4;  // no turn reads or writes more
    const char* in = in_;
    char* const begin = begin_;
    const char* const in_end = in_end_;
    const size_t size = size_;
    size_t done = done_;
    while (static_cast<size_t>(in_end - in) >= kTurnBytes && size - done >= kTurnBytes) {
      size_t tag = static_cast<uint8_t>(*in);
      if (is_literal(tag)) {
        const size_t length = tag / 4 + 1;
        if (length > kLongestShortLiteral) break;
        move_blocks(in + 1, begin + done, length);
        done += length;
        in += 1 + length;
        tag = static_cast<uint8_t>(*in);
      }
      const auto [number_mask, offset_base, length, number_bytes] = kTags[tag];
      const size_t offset = (load<uint32_t>(in + 1) & number_mask) + size_t{offset_base};
      if (is_literal(tag) || (tag & 3) == 3 || offset < length || offset > done) break;
      move_blocks(begin + done - offset, begin + done, length);
      done += length;
      in += 1 + (tag & 3);
    }
    in_ = in;
    done_ = done;
  }

  bool decode_element() {
    const auto tag = static_cast<uint8_t>(*in_++);
    const auto [number_mask, offset_base, short_length, number_bytes] = kTags[tag];
    if (number_bytes > in_end_ - in_) return false;
    size_t number = 0;
    for (int byte = 0; byte < number_bytes; ++byte)
      number |= size_t{static_cast<uint8_t>(*in_++)} << 8 * byte;
    const size_t length = short_length != 0 ? short_length : number + 1;
    if (length > size_ - done_) return false;
    if (!is_literal(tag)) return repeat(offset_base + number, length);
    if (length > static_cast<size_t>(in_end_ - in_)) return false;
    std::memcpy(begin_ + done_, in_, length);
    in_ += length;
    done_ += length;
    return true;
  }

  // The source may run into the copy itself.
  bool repeat(size_t offset, size_t length) {
    if (offset == 0 || offset > done_) return false;
    char* out = begin_ + done_;
    const char* from = out - offset;
    if (offset >= sizeof(uint64_t)) {
      for (size_t i = 0; i < length; i += sizeof(uint64_t)) store(out + i, load<uint64_t>(from + i));
    } else {
      for (size_t i = 0; i < length; ++i) out[i] = from[i];
    }
    done_ += length;
    return true;
  }

  const char* in_;
  const char* const in_end_;
  char* const begin_;
  const size_t size_;
  size_t done_ = 0;
};

}  // namespace

std::optional<size_t> snappy_size(std::string_view block) { return take_size(block); }

bool decompress_snappy(std::string_view block, std::span<char> out) {
  return take_size(block) == out.size() && Decoder(block, out).decode();
}

}  // namespace headrace
