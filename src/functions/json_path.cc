#include "functions/json_path.h"

#include "functions/scanner.h"

namespace headrace {
namespace {

using enum JsonValue::Kind;
using Step = JsonPath::Step;
using Steps = std::span<const Step>;

// Spark inherits from Hive how wildcards nest their results.
enum class Style {
  kBare,       // outside any wildcard
  kQuoted,     // inside one
  kFlattened,  // inside [*][*], which merges arrays into one
};

std::optional<Step> scan_step(Scanner& in) {
  const auto take_until = [&](std::string_view ends) {
    std::string name(in.rest.substr(0, in.rest.find_first_of(ends)));
    in.rest.remove_prefix(name.size());
    return name;
  };
  if (in.skip('.')) {
    std::string name = take_until(".[");
    return name.empty() ? std::nullopt : std::optional(Step{.name = std::move(name)});
  }
  if (!in.skip('[')) return std::nullopt;
  std::optional<Step> step;
  if (in.skip('*')) {
    step = {.kind = Step::Kind::kEveryElement};
  } else if (in.skip('\'')) {
    step = {.name = take_until("'")};
    in.skip('\'');
  } else if (const auto index = in.number(1, 18)) {
    step = {.kind = Step::Kind::kElement, .index = *index};
  }
  return in.skip(']') ? step : std::nullopt;
}

bool begins_with_wildcard(Steps steps) {
  return !steps.empty() && steps.front().kind == Step::Kind::kEveryElement;
}

// These append the selected values with commas between them, and return how many there are.
int select(std::string& out, const JsonValue& value, Steps steps, Style style);

int select_in_each(std::string& out, const JsonValue& array, Steps steps, Style style) {
  int count = 0;
  array.for_each_element([&](const JsonValue& element) {
    const size_t before = out.size();
    if (count > 0) out += ',';
    if (select(out, element, steps, style) > 0) {
      ++count;
    } else {
      out.resize(before);
    }
  });
  return count;
}

int select_wildcard(std::string& out, const JsonValue& array, Steps rest, Style style) {
  const bool twice = begins_with_wildcard(rest);
  const size_t start = out.size();
  const int count = select_in_each(out, array, rest.subspan(twice ? 1 : 0),
                                   twice || style == Style::kFlattened ? Style::kFlattened : Style::kQuoted);
  if (twice || style == Style::kQuoted || count > 1) out.insert(start, "[").append("]");
  return count;
}

int select(std::string& out, const JsonValue& value, Steps steps, Style style) {
  if (steps.empty()) {
    if (value.kind == kArray && style == Style::kFlattened) return select_in_each(out, value, steps, style);
    if (value.kind == kString && style == Style::kBare) {
      out += value.text();
    } else {
      append_json(out, value);
    }
    return 1;
  }
  const Step& step = steps.front();
  const Steps rest = steps.subspan(1);
  if (value.kind != (step.kind == Step::Kind::kMember ? kObject : kArray)) return 0;
  if (step.kind == Step::Kind::kEveryElement) return select_wildcard(out, value, rest, style);
  int count = 0;
  if (step.kind == Step::Kind::kMember) {
    value.for_each_member([&](std::string_view name, const JsonValue& member) {
      if (count == 0 && name == step.name && member.kind != kNull) count = select(out, member, rest, style);
    });
  } else {
    int64_t index = 0;
    value.for_each_element([&](const JsonValue& element) {
      if (index++ == step.index)
        count = select(out, element, rest, begins_with_wildcard(rest) ? Style::kQuoted : style);
    });
  }
  return count;
}

}  // namespace

std::optional<JsonPath> JsonPath::parse(std::string_view text) {
  Scanner in{text};
  if (!in.skip('$')) return std::nullopt;
  JsonPath path;
  while (!in.at_end()) {
    auto step = scan_step(in);
    if (!step) return std::nullopt;
    path.steps_.push_back(*std::move(step));
  }
  return path;
}

bool JsonPath::append_selected(std::string& out, const JsonValue& root) const {
  const size_t start = out.size();
  if (select(out, root, steps_, Style::kBare) > 0) return true;
  out.resize(start);
  return false;
}

}  // namespace headrace
