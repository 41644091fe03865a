#include "connectors/kafka/positions.h"

#include <ranges>

#include <fmt/format.h>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "common/untrusted_json.h"

namespace headrace::kafka {
namespace {

Json parse_or_null(std::string_view text) {
  try {
    return parse_untrusted_json(text);
  } catch (const Json::exception&) {
    return {};
  }
}

bool is_partition_number(std::optional<int64_t> number) {
  return number && *number >= 0 && *number <= INT32_MAX;
}

std::optional<int64_t> integer_in(const Json& json) {
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX))
    return std::nullopt;
  return json.get<int64_t>();
}

}  // namespace

std::string format_as(const Partition& partition) {
  return fmt::format("{}-{}", partition.topic, partition.number);
}

Positions all_at(const Partitions& partitions, int64_t position) {
  Positions positions;
  for (const Partition& partition : partitions) positions.emplace_hint(positions.end(), partition, position);
  return positions;
}

Partitions partitions_of(const Positions& positions) {
  return {std::from_range, std::views::keys(positions)};
}

std::string positions_json(const Positions& positions) {
  std::string text = "{";
  const std::string* topic = nullptr;
  for (const auto& [partition, position] : positions) {
    if (topic != nullptr && *topic == partition.topic) {
      text += ',';
    } else {
      text += fmt::format("{}{}:{{", topic != nullptr ? "}," : "", to_text(partition.topic));
    }
    topic = &partition.topic;
    fmt::format_to(std::back_inserter(text), R"("{}":{})", partition.number, position);
  }
  return text + (topic != nullptr ? "}}" : "}");
}

std::optional<Positions> parse_positions(std::string_view text) {
  const Json json = parse_or_null(text);
  if (!json.is_object()) return std::nullopt;
  Positions positions;
  for (const auto& [topic, partitions] : json.items()) {
    if (!partitions.is_object()) return std::nullopt;
    for (const auto& [key, value] : partitions.items()) {
      const std::optional<int64_t> number = parse_integer(key), position = integer_in(value);
      if (!is_partition_number(number) || !position || *position < kEarliest) return std::nullopt;
      positions[{topic, static_cast<int32_t>(*number)}] = *position;
    }
  }
  return positions;
}

std::optional<Partitions> parse_partitions(std::string_view text) {
  const Json json = parse_or_null(text);
  if (!json.is_object()) return std::nullopt;
  Partitions partitions;
  for (const auto& [topic, numbers] : json.items()) {
    if (!numbers.is_array()) return std::nullopt;
    for (const Json& number : numbers) {
      if (!is_partition_number(integer_in(number))) return std::nullopt;
      partitions.insert({topic, number.get<int32_t>()});
    }
  }
  return partitions;
}

void LossPolicy::report(std::string_view subclass, std::string_view reason) const {
  const std::string message = fmt::format("Records may have been lost before they were read: {}", reason);
  if (!fails) return log(LogLevel::kWarning, message);
  throw Error(ErrorKind::kSpark, fmt::format("KAFKA_DATA_LOSS.{}", subclass),
              message + " To go on without them, set the option failOnDataLoss to false.");
}

}  // namespace headrace::kafka
