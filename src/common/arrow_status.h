#pragma once

#include <utility>

#include <arrow/result.h>
#include <arrow/status.h>

namespace headrace {

[[noreturn]] void throw_status(const arrow::Status& status);

// Turn Arrow's returned failures into thrown Errors.
inline void check(const arrow::Status& status) {
  if (!status.ok()) [[unlikely]] {
    throw_status(status);
  }
}

template <class T>
T unwrap(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace headrace
