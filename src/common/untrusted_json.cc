#include "common/untrusted_json.h"

namespace headrace {
namespace {

void quote_non_integers(Json& json) {
  if (json.is_number_float() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX)) {
    json = to_text(json);
  } else if (json.is_structured()) {
    for (Json& member : json) quote_non_integers(member);
  }
}

}  // namespace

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

Json parse_log_json(std::string_view text) {
  Json json = parse_untrusted_json(text);
  quote_non_integers(json);
  return json;
}

}  // namespace headrace
