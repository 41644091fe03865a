#pragma once

#include <string>
#include <string_view>

namespace headrace {

// `line_length` is a multiple of 4, or zero for one line.
void append_base64(std::string& out, std::string_view bytes, size_t line_length = 0);

// Passes over characters that are not of its alphabet, as MIME does. False if one bit group is incomplete.
bool append_from_base64(std::string& out, std::string_view text);

}  // namespace headrace
