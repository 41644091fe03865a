#pragma once

#include <string_view>

#include "common/json.h"

namespace headrace {

// As Json::parse(), for text from a file. It also throws a Json::exception for nesting so deep that copying
// the value would overflow the stack.
Json parse_untrusted_json(std::string_view text);

}  // namespace headrace
