#pragma once

#include <cstring>
#include <string_view>

namespace headrace {

// Returns the end of the copy. Most keys and strings are so short that calling memcpy would cost more than
// the work, so those are copied as two pieces that may overlap.
inline char* copy_short(std::string_view bytes, char* out) {
  const size_t size = bytes.size();
  const auto copy_ends = [&](size_t piece) {
    std::memcpy(out, bytes.begin(), piece);
    std::memcpy(out + size - piece, bytes.end() - piece, piece);
  };
  if (size > 32) {
    std::memcpy(out, bytes.begin(), size);
  } else if (size > 16) {
    copy_ends(16);
  } else if (size >= 8) {
    copy_ends(8);
  } else if (size >= 4) {
    copy_ends(4);
  } else if (size > 0) {
    out[size / 2] = bytes[size / 2];
    copy_ends(1);
  }
  return out + size;
}

}  // namespace headrace
