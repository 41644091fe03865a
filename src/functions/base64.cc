#include "functions/base64.h"

#include <array>
#include <cstdint>

namespace headrace {
namespace {

constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto kValues = [] {
  std::array<int8_t, 256> values{};
  values.fill(-1);
  for (size_t i = 0; i < kAlphabet.size(); ++i)
    values[static_cast<unsigned char>(kAlphabet[i])] = static_cast<int8_t>(i);
  return values;
}();

}  // namespace

void append_base64(std::string& out, std::string_view bytes, size_t line_length) {
  for (size_t start = 0; start < bytes.size(); start += 3) {
    if (line_length > 0 && start > 0 && start / 3 * 4 % line_length == 0) out += "\r\n";
    const std::string_view group = bytes.substr(start, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i)
      bits = bits << 8 | (i < group.size() ? static_cast<unsigned char>(group[i]) : 0);
    for (size_t i = 0; i < 4; ++i) out += i <= group.size() ? kAlphabet[bits >> (18 - 6 * i) & 63] : '=';
  }
}

bool append_from_base64(std::string& out, std::string_view text) {
  uint32_t bits = 0;
  int pending = 0;
  for (const unsigned char c : text.substr(0, text.find('='))) {
    if (kValues[c] < 0) continue;
    bits = bits << 6 | kValues[c];
    pending += 6;
    if (pending >= 8) {
      pending -= 8;
      out += static_cast<char>(bits >> pending);
    }
  }
  return pending != 6;
}

}  // namespace headrace
