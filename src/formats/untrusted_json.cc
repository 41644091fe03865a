#include "formats/untrusted_json.h"

namespace headrace {

Json parse_untrusted_json(std::string_view text) {
  constexpr int kMaxDepth = 500;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxDepth) {
      throw Json::other_error::create(0, "the JSON is nested too deeply", nullptr);
    }
  }
  return Json::parse(text);
}

}  // namespace headrace
