#pragma once

#include <optional>
#include <span>

#include "functions/function.h"

namespace headrace {

enum class CastMode {
  kLegacy,  // bad input gives null, and overflow wraps
  kAnsi,    // both are errors
  kTry,     // both give null
};

CastMode session_cast_mode(const Settings& settings);

// Throws DATATYPE_MISMATCH if Spark has no such cast.
BoundScalar bind_cast(const Argument& from, const DataType& to, CastMode mode, const Settings& settings);

ArrayPtr cast(const ArrayPtr& column, const DataType& from, const DataType& to, CastMode mode,
              const Settings& settings);

// The type that the branches of a CASE, or the columns of a UNION, are all cast to; nothing if there is none.
std::optional<DataType> wider_type(std::span<const DataType> types, const Settings& settings);

}  // namespace headrace
