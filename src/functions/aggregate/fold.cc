#include "functions/aggregate/fold.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace headrace {

BoundAggregate make_aggregate(std::string_view layout, std::vector<DataType> parameters,
                              const DataType& result, std::shared_ptr<const Aggregator> aggregator,
                              bool nullable) {
  std::vector<std::string> types;
  types.reserve(parameters.size());
  for (const DataType& parameter : parameters) types.push_back(parameter.simple_string());
  return {.parameters = std::move(parameters),
          .result = result,
          .nullable = nullable,
          .aggregator = std::move(aggregator),
          .state_name = fmt::format("{}({})", layout, fmt::join(types, ","))};
}

}  // namespace headrace
