#pragma once

#include <stop_token>

#include "common/error.h"

namespace headrace {

inline void throw_if_cancelled(const std::stop_token& stop) {
  if (stop.stop_requested()) [[unlikely]] {
    throw Error(ErrorKind::kSpark, "OPERATION_CANCELED", "Operation has been canceled.");
  }
}

}  // namespace headrace
