#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "common/error.h"

namespace headrace {

// Building blocks of the binary formats. Numbers are little-endian, and varints are unsigned LEB128.
static_assert(std::endian::native == std::endian::little);

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(void* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
void append_raw(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline constexpr size_t kMaxVarintBytes = 10;

constexpr size_t varint_size(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

// Returns the end of what it wrote.
inline char* write_varint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

inline void append_varint(std::string& out, uint64_t value) {
  char buffer[kMaxVarintBytes];
  out.append(buffer, write_varint(buffer, value));
}

// Bytes that follow their length.
inline void append_sized(std::string& out, std::string_view bytes) {
  append_varint(out, bytes.size());
  out.append(bytes);
}

// Each of these removes what it reads from the front of `bytes`, and throws rather than pass their end.

inline std::string_view take_bytes(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) [[unlikely]] {
    throw internal_error("An encoded value ends too early.");
  }
  const std::string_view taken(bytes.data(), count);  // NOLINT(bugprone-suspicious-stringview-data-usage)
  bytes.remove_prefix(count);
  return taken;
}

template <class T>
T take_raw(std::string_view& bytes) {
  return load<T>(take_bytes(bytes, sizeof(T)).begin());
}

inline uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = take_raw<uint8_t>(bytes);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80 || shift == 63) return value;
  }
}

inline std::string_view take_sized(std::string_view& bytes) { return take_bytes(bytes, take_varint(bytes)); }

}  // namespace headrace
