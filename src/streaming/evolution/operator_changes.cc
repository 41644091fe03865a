#include "streaming/evolution/operator_changes.h"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/error.h"
#include "common/text.h"
#include "state/record.h"
#include "streaming/evolution/widening.h"
#include "streaming/stored_variables.h"
#include "types/type_json.h"

namespace headrace {
namespace {

constexpr std::string_view kAdvice = "Undo the change, or start from a new checkpoint.";

using Names = std::vector<std::string>;

Error key_changed(std::string_view name, const Names& stored, const Names& now, std::string_view advice) {
  return {ErrorKind::kUnsupported, "STATE_STORE_KEY_SCHEMA_NOT_COMPATIBLE",
          fmt::format("The state key of {} was ({}) in the checkpoint, and is now ({}). {}", name,
                      fmt::join(stored, ", "), fmt::join(now, ", "), advice)};
}

Error value_changed(const OperatorLayout& stored, const OperatorLayout& now, std::string_view advice) {
  return {ErrorKind::kUnsupported, "STATE_STORE_VALUE_SCHEMA_NOT_COMPATIBLE",
          fmt::format("The state value of {} was ({}) in the checkpoint, and is now ({}). {}", now.name,
                      fmt::join(stored.value, ", "), fmt::join(now.value, ", "), advice)};
}

Schema fields_of(const OperatorLayout& layout, const char* member) {
  return layout.description.contains(member) ? type_from_json(layout.description.at(member)).fields()
                                             : Schema();
}

// A window or an event time may follow the key's columns.
bool is_key_widened(const OperatorLayout& stored, const OperatorLayout& now) {
  const Schema key = fields_of(now, "key");
  return stored.key.size() == now.key.size() && keeps_bytes(fields_of(stored, "key"), key) &&
         std::ranges::equal(stored.key | std::views::drop(key.size()),
                            now.key | std::views::drop(key.size()));
}

bool is_join_widened(const OperatorLayout& stored, const OperatorLayout& now) {
  const auto timing = [](const std::string& side) { return side.substr(side.rfind(')')); };
  return now.name == "symmetricHashJoin" && std::ranges::equal(stored.value, now.value, {}, timing, timing) &&
         keeps_bytes(fields_of(stored, "left"), fields_of(now, "left")) &&
         keeps_bytes(fields_of(stored, "right"), fields_of(now, "right"));
}

// Aggregates go by their columns' names here, so keys do too.
void check_key_names(const OperatorLayout& stored, const OperatorLayout& now) {
  const auto names = [](const OperatorLayout& layout) {
    return Names(std::from_range, fields_of(layout, "key") | std::views::transform(&Field::name));
  };
  if (std::ranges::equal(names(stored), names(now), equals_ignoring_case)) return;
  throw key_changed(now.name, names(stored), names(now),
                    fmt::format("If a column was only renamed, run the query once with no other change and "
                                "without {}.",
                                kEvolutionSetting));
}

struct Aggregate {
  std::string_view layout() const { return std::string_view(state_name).substr(0, state_name.find('(')); }

  std::string signature;
  std::string state_name;
  Json call;
  Schema arguments;
};

std::vector<Aggregate> aggregates_of(const OperatorLayout& layout) {
  std::vector<Aggregate> aggregates;
  for (size_t i = 0; i < layout.value.size(); ++i) {
    Aggregate& each =
        aggregates.emplace_back(layout.description.at("states").at(i).at("signature").get<std::string>(),
                                layout.value[i], layout.description.at("aggregates").at(i));
    for (const Json& argument : each.call.at("arguments"))
      each.arguments.push_back({"", type_from_json(argument.at("type"))});
  }
  return aggregates;
}

// These layouts hold values only as words, encoded values or sort keys.
bool has_same_bytes(const Aggregate& old, const Aggregate& now) {
  constexpr auto kPlain =
      std::to_array<std::string_view>({"sum", "avg", "min", "max", "min_by", "max_by", "first", "last",
                                       "list", "tally", "number_set", "bit_and", "bit_or", "bit_xor"});
  return old.state_name == now.state_name ||
         (old.layout() == now.layout() &&
          (now.layout() == "count" ||
           (std::ranges::contains(kPlain, now.layout()) && keeps_bytes(old.arguments, now.arguments))));
}

// Whether the result so far is all the state, and the new type can hold it.
bool is_convertible(const Aggregate& old, const Aggregate& now) {
  constexpr auto kChoosing = std::to_array<std::string_view>({"min", "max", "first", "last"});
  if (old.arguments.empty() || now.arguments.empty()) return false;
  const DataType &from = old.arguments[0].type, &to = now.arguments[0].type;
  if (!now.call.at("function").get<std::string>().ends_with("sum"))
    return std::ranges::contains(kChoosing, now.layout()) && is_wider_number(from, to);
  return is_wider_number(from, to) ||
         (from.is_integral() && to.is(TypeId::kDecimal));  // it sums all integers as bigint
}

// For each aggregate, the stored one that it continues. Of several with its signature it prefers its own
// type.
std::vector<std::optional<size_t>> find_origins(const std::vector<Aggregate>& stored,
                                                const std::vector<Aggregate>& now) {
  std::vector<std::optional<size_t>> origins(now.size());
  for (const bool needs_same_type : {true, false}) {
    for (const auto& [aggregate, origin] : std::views::zip(now, origins)) {
      for (size_t i = 0; i < stored.size() && !origin; ++i) {
        if (stored[i].signature == aggregate.signature && !std::ranges::contains(origins, i) &&
            (!needs_same_type || stored[i].state_name == aggregate.state_name))
          origin = i;
      }
    }
  }
  return origins;
}

// Adds a generation to the history of `now`, unless stored rows can be read as they are.
void evolve_aggregates(const OperatorLayout& stored, OperatorLayout& now, Names& changes) {
  const std::vector<Aggregate> before = aggregates_of(stored), after = aggregates_of(now);
  const std::vector<std::optional<size_t>> origins = find_origins(before, after);
  Json states = now.description.value("states", Json::array());
  bool moves_bytes = before.size() != after.size();
  for (size_t i = 0; i < after.size(); ++i) {
    const std::string& signature = after[i].signature;
    moves_bytes |= origins[i] != i;
    if (!origins[i]) {
      changes.push_back(fmt::format("{} starts empty", signature));
      continue;
    }
    const Aggregate& old = before[*origins[i]];
    states[i]["from"] = *origins[i];
    if (origins[i] != i) changes.push_back(fmt::format("{} has moved", signature));
    if (old.state_name != after[i].state_name)
      changes.push_back(fmt::format("{} goes from {} to {}", signature, old.state_name, after[i].state_name));
    if (has_same_bytes(old, after[i])) continue;
    if (!is_convertible(old, after[i])) {
      throw value_changed(
          stored, now,
          fmt::format("The state of {} cannot be carried over to that type. Rename its column to "
                      "start it empty.",
                      signature));
    }
    states[i]["conversion"] = Json::array({old.call, after[i].call});
    moves_bytes = true;
  }
  for (size_t i = 0; i < before.size(); ++i) {
    if (!std::ranges::contains(origins, i))
      changes.push_back(fmt::format("{} is dropped", before[i].signature));
  }
  if (!moves_bytes) return;
  Json& history = now.description["history"];
  if (history.size() == ValueHistory::kLastGeneration)
    throw unsupported(fmt::format("Changing an operator's aggregates more than {} times", history.size()));
  history.push_back(
      {{"before", stored.description.value("states", Json::array())}, {"after", std::move(states)}});
}

bool is_aggregation(const OperatorLayout& layout) {
  return layout.name == "stateStoreSave" || layout.name == "sessionWindowStateStoreSaveExec";
}

}  // namespace

OperatorLayout take_over(const OperatorLayout& stored, OperatorLayout now, Evolution evolution,
                         Names& changes) {
  const bool evolves = evolution == Evolution::kAllowed;
  const std::string allow = fmt::format("To keep the state through this change, set {}.", kEvolutionSetting);
  if (now.key != stored.key) {
    const bool is_widened = is_key_widened(stored, now);
    if (!evolves || !is_widened)
      throw key_changed(now.name, stored.key, now.key, is_widened ? allow : kAdvice);
    changes.push_back(fmt::format("the key of {} is widened to ({})", now.name, fmt::join(now.key, ", ")));
  }
  if (stored.description.contains("history")) now.description["history"] = stored.description.at("history");
  if (now.description.contains("variables")) {
    now.description["variables"] = variables_to_json(
        merge_variables(variables_from_json(stored.description.value("variables", Json::array())),
                        variables_from_json(now.description.at("variables"))));
  } else if (stored.description.contains("variables")) {
    now.description["variables"] = stored.description.at("variables");
  }

  if (evolves && is_aggregation(now)) {
    check_key_names(stored, now);
    evolve_aggregates(stored, now, changes);
    return now;
  }
  if (now.value == stored.value) return now;
  if (is_aggregation(now)) throw value_changed(stored, now, allow);
  const bool is_widened = is_join_widened(stored, now);
  if (!evolves || !is_widened) throw value_changed(stored, now, is_widened ? allow : kAdvice);
  changes.push_back(fmt::format("the rows of {} are widened", now.name));
  return now;
}

}  // namespace headrace
