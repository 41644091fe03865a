#include "functions/aggregate_buffers.h"

#include <algorithm>

#include <arrow/api.h>

#include "common/arrow_status.h"
#include "types/arrow_types.h"

namespace headrace {
namespace {

// The state of an average begins with its sum and ends with its count.
bool is_average(std::string_view name, const BoundAggregate& function) {
  return (name == "avg" || name == "mean") && function.parameters[0].is_numeric();
}

DataType sum_type(const DataType& input) {
  if (!input.is(TypeId::kDecimal)) return TypeId::kDouble;
  return DataType::decimal(std::min(input.precision() + 10, DataType::kMaxPrecision), input.scale());
}

ArrayPtr gather(const DataType& type, const States& states, size_t offset) {
  const std::shared_ptr<arrow::DataType> arrow_type = to_arrow(type);
  const size_t width = arrow_type->byte_width();
  std::shared_ptr<arrow::Buffer> values = unwrap(arrow::AllocateBuffer(states.size() * width));
  for (size_t i = 0; i < states.size(); ++i) {
    std::memcpy(values->mutable_data() + i * width, &states.fixed<std::byte>(i) + offset, width);
  }
  return arrow::MakeArray(
      arrow::ArrayData::Make(arrow_type, std::ssize(states), {nullptr, std::move(values)}, 0));
}

}  // namespace

Schema buffer_fields(std::string_view name, const BoundAggregate& function) {
  if (!is_average(name, function)) return {{std::string(name), function.result}};
  return {{"sum", sum_type(function.parameters[0])}, {"count", TypeId::kLong}};
}

std::vector<ArrayPtr> buffer_columns(std::string_view name, const BoundAggregate& function,
                                     const States& states) {
  if (!is_average(name, function)) return {function.aggregator->finish(states)};
  return {gather(sum_type(function.parameters[0]), states, 0),
          gather(TypeId::kLong, states, function.aggregator->shape().fixed_bytes - sizeof(int64_t))};
}

}  // namespace headrace
