#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "functions/json_tape.h"

namespace headrace {

// A path of get_json_object, such as "$.items[*]['unit price']".
class JsonPath {
 public:
  static std::optional<JsonPath> parse(std::string_view text);

  // Appends what the path selects: a lone string as it is, anything else as JSON. False if that is nothing.
  bool append_selected(std::string& out, const JsonValue& root) const;

  struct Step {
    enum class Kind { kMember, kElement, kEveryElement };

    Kind kind = Kind::kMember;
    std::string name;
    int64_t index = 0;
  };

 private:
  std::vector<Step> steps_;
};

}  // namespace headrace
