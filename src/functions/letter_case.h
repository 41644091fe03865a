#pragma once

#include <string>
#include <string_view>

namespace headrace {

// Unicode's full case mappings, for no particular language: "ß" becomes "SS".

void append_upper(std::string& out, std::string_view text);
void append_lower(std::string& out, std::string_view text);
// Lower case, but for the first letter of each part between spaces.
void append_capitalized(std::string& out, std::string_view text);

}  // namespace headrace
