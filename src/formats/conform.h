#pragma once

#include <optional>
#include <string>

#include "types/batch.h"

namespace headrace {

// Brings Arrow data from outside into the engine's own types (types/arrow_types.h). At any depth it unpacks
// dictionary, large and view layouts, changes time units, and widens numbers where no value can change.

enum class FieldMatching {
  kByName,      // ignoring case; a field that the data lacks is null
  kByPosition,  // a struct must then have as many fields as its target
};

struct TypeMismatch {
  std::string path;  // below the column, such as ".address.zip"; empty for the column itself
  std::string expected;
  std::string found;
};

std::optional<TypeMismatch> find_mismatch(const arrow::DataType& from, const DataType& to,
                                          FieldMatching matching = FieldMatching::kByName);

// Throws if find_mismatch() finds something. A column that needs no change is not copied.
ArrayPtr conform(const ArrayPtr& column, const DataType& to, FieldMatching matching = FieldMatching::kByName);

// The position of the field that kByName picks: one of exactly this name, else the first in another case.
std::optional<int> match_field(const arrow::FieldVector& fields, std::string_view name);

}  // namespace headrace
