#pragma once

#include <string_view>

#include "common/json.h"

namespace headrace {

// As Json::parse(), for text from a file. It also throws a Json::exception for nesting so deep that copying
// the value would overflow the stack.
Json parse_untrusted_json(std::string_view text);

// The same for an entry of a log, whose numbers are all integers. Any other number becomes a string, so that
// reading it as an integer throws. The library would cut it, with an undefined result if it is large.
Json parse_log_json(std::string_view text);

}  // namespace headrace
