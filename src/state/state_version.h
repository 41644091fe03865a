#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/json.h"
#include "common/ordinal.h"

namespace headrace {

// The version of every format in a checkpoint's state folder. docs/checkpoints.md describes them.
inline constexpr int kStateFormat = 1;

// A query's state as one attempt at a batch left it. Its files are named after it, so no name is reused.
struct StateVersion {
  BatchId batch;
  Epoch epoch;

  std::string name() const;  // "12-3"
  // Reads the name at the start of a file's name.
  static std::optional<StateVersion> parse(std::string_view text);
  auto operator<=>(const StateVersion&) const = default;
};

// Identifies a table for as long as the checkpoint lives.
using TableId = uint16_t;

// What is known of a table without reading its rows.
struct TableSummary {
  TableId id = 0;
  int64_t rows = 0;
  int64_t counter = 0;                     // the operator's own
  std::optional<int64_t> evicted_through;  // no row expires at or before this
};

Json summaries_to_json(const std::vector<TableSummary>& tables);
std::vector<TableSummary> summaries_from_json(const Json& json);

// XXH3-64, as 16 hexadecimal digits.
std::string checksum(std::string_view bytes);

// A JSON object on one line, and its checksum on the next. Reading checks both, and the format.
std::string seal(Json object);
Json unseal(std::string_view text, std::string_view path);

}  // namespace headrace
