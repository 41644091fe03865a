#include "functions/scalar/picking.h"

#include <fmt/format.h>

namespace headrace {

std::vector<ArrayPtr> arrays_of(std::span<const Vector> arguments) {
  std::vector<ArrayPtr> arrays;
  arrays.reserve(arguments.size());
  for (const Vector& argument : arguments) arrays.push_back(argument.array);
  return arrays;
}

std::vector<ArrayPtr> elements_of(std::span<const Vector> arguments) {
  std::vector<ArrayPtr> elements;
  elements.reserve(arguments.size());
  for (const Vector& argument : arguments) elements.push_back(elements_of(*argument.array));
  return elements;
}

bool has_null(const arrow::Array& elements, Range range) {
  for (int32_t i = range.begin; i < range.end && elements.null_count() > 0; ++i) {
    if (elements.IsNull(i)) return true;
  }
  return false;
}

Validity without_null_elements(const Vector& arrays, int64_t rows) {
  Validity validity({&arrays, 1}, rows);
  const Reader<Range> ranges(arrays);
  for (int64_t row = 0; row < rows; ++row) {
    if (has_null(*elements_of(*arrays.array), ranges[row])) validity.set_null(row);
  }
  return validity;
}

void check_element_count(Int128 count) {
  constexpr int64_t kMostElements = int64_t{1} << 26;
  if (count <= kMostElements) return;
  throw Error(
      ErrorKind::kRuntime, "COLLECTION_SIZE_LIMIT_EXCEEDED.PARAMETER",
      fmt::format("The arrays of one batch of rows would have {} elements, which exceeds the limit of {}.",
                  count, kMostElements));
}

}  // namespace headrace
