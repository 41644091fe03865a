#pragma once

#include <string>
#include <string_view>

#include "common/options.h"

namespace headrace {

enum class Charset { kUtf8, kLatin1, kUtf16, kUtf16LittleEndian };

// From the option "encoding", or "charset". Others than these are refused by name.
Charset charset_option(const Options& options);

// Whatever is malformed becomes U+FFFD. A byte order mark overrides the order of UTF-16.
std::string to_utf8(std::string_view bytes, Charset charset);

bool starts_with_utf16_mark(std::string_view bytes);

}  // namespace headrace
