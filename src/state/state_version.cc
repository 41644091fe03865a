#include "state/state_version.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "common/error.h"
#include "common/format_version.h"
#include "common/text.h"

namespace headrace {

std::string StateVersion::name() const { return fmt::format("{}-{}", batch.value, epoch.value); }

std::optional<StateVersion> StateVersion::parse(std::string_view text) {
  const auto parts = split(text.substr(0, text.find('.')), '-');
  const auto batch = parse_integer(parts.front()), epoch = parse_integer(parts.back());
  if (parts.size() != 2 || !batch || !epoch) return std::nullopt;
  return StateVersion{{*batch}, {*epoch}};
}

Json summaries_to_json(const std::vector<TableSummary>& tables) {
  Json json = Json::array();
  for (const TableSummary& table : tables) {
    json.push_back({{"id", table.id}, {"rows", table.rows}, {"counter", table.counter}});
    if (table.evicted_through) json.back()["evictedThrough"] = *table.evicted_through;
  }
  return json;
}

std::vector<TableSummary> summaries_from_json(const Json& json) {
  std::vector<TableSummary> tables;
  for (const Json& table : json) {
    tables.push_back({table.at("id"), table.at("rows"), table.at("counter")});
    if (table.contains("evictedThrough"))
      tables.back().evicted_through = table.at("evictedThrough").get<int64_t>();
  }
  return tables;
}

std::string checksum(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.begin(), bytes.size()));
}

std::string seal(Json object) {
  object["format"] = kStateFormat;
  const std::string line = to_text(object);
  return fmt::format("{}\n{}\n", line, checksum(line));
}

Json unseal(std::string_view text, std::string_view path) {
  const auto lines = split(text, '\n');
  if (lines.size() != 3 || !lines[2].empty() || checksum(lines[0]) != lines[1]) {
    throw damaged_file(path, "its checksum does not match.");
  }
  Json object = Json::parse(lines[0]);
  check_format_version(object.at("format"), kStateFormat, path);
  return object;
}

}  // namespace headrace
