#pragma once

#include <span>

#include "common/settings.h"
#include "delta/actions.h"
#include "types/batch.h"

namespace headrace::delta {

inline constexpr const char* kParsedStatistics = "stats_parsed";

// The fields that `delta.checkpoint.writeStatsAsStruct` adds to a checkpoint's add actions: their statistics
// and partition values, in the types of the table's columns.
class TypedAdds {
 public:
  TypedAdds(const Protocol& protocol, const Metadata& metadata);

  const Schema& fields() const { return fields_; }
  // A column for each of fields(). `lines` are actions of any kind, and `statistics` has their text of those.
  std::vector<ArrayPtr> columns(std::span<const Json> lines, const arrow::Array& statistics) const;

 private:
  ArrayPtr partition_values(std::span<const Json> lines) const;

  Settings settings_;
  Schema partition_columns_;  // by their physical names
  Schema fields_;
};

}  // namespace headrace::delta
