#pragma once

#include <compare>
#include <cstdint>

namespace headrace {

// A counter that cannot be mixed up with a counter of something else.
template <class Tag>
struct Ordinal {
  int64_t value = 0;

  Ordinal next() const { return {value + 1}; }
  Ordinal previous() const { return {value - 1}; }
  auto operator<=>(const Ordinal&) const = default;
};

// The number of a micro-batch, from 0.
using BatchId = Ordinal<struct BatchIdTag>;
// The number of a run of a query on its checkpoint, from 0. A run attempts each batch at most once.
using Epoch = Ordinal<struct EpochTag>;

}  // namespace headrace
