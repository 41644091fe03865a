#pragma once

#include <cstdint>
#include <span>

#include "types/batch.h"

namespace headrace {

// A value in one of several columns. The default one stands for null.
struct Pick {
  static constexpr int32_t kNull = -1;

  int32_t source = kNull;
  int32_t row = 0;
};

// A column of the picked values. The sources all have the given type.
ArrayPtr gather(const DataType& type, std::span<const ArrayPtr> sources, std::span<const Pick> picks);

inline ArrayPtr gather(const DataType& type, const ArrayPtr& source, std::span<const Pick> picks) {
  return gather(type, {&source, 1}, picks);
}

}  // namespace headrace
