#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <vector>

#include "types/batch.h"

namespace headrace {

// An aggregate's state for one group is plain bytes, so the state store can save it without knowing it:
// a fixed part, aligned to 8 and zero at first, and some strings ("blobs"), empty at first.
struct StateShape {
  uint32_t fixed_bytes = 0;  // a multiple of 8
  uint32_t blobs = 0;
};

// One aggregate's states inside the rows of a table. A row may appear more than once.
struct States {
  std::span<std::byte* const> rows;
  uint32_t fixed_offset = 0;
  uint32_t blob_offset = 0;

  size_t size() const { return rows.size(); }
  // T is trivially copyable, has no padding and needs no alignment above 8.
  template <class T>
  T& fixed(size_t i) const {
    return *std::launder(reinterpret_cast<T*>(rows[i] + fixed_offset));
  }
  std::string& blob(size_t i, size_t which = 0) const {
    return std::launder(reinterpret_cast<std::string*>(rows[i] + blob_offset))[which];
  }
};

// An aggregate function fixed to its argument types. It has no state of its own, so threads share it.
// Its state layout is stored in checkpoints and must not change.
class Aggregator {
 public:
  virtual ~Aggregator() = default;

  virtual StateShape shape() const = 0;
  // Adds input row rows[i] to states[i], in order.
  virtual void update(const States& states, std::span<const ArrayPtr> arguments, RowIndices rows) const = 0;
  // Adds from[i], which saw later rows, to into[i]. Either may have seen none.
  virtual void merge(const States& into, const States& from) const = 0;
  // One result for each state, which stays as it is.
  virtual ArrayPtr finish(const States& states) const = 0;
};

struct BoundAggregate {
  std::vector<DataType> parameters;  // the caller casts each argument to its parameter's type
  DataType result;
  bool nullable = true;
  std::shared_ptr<const Aggregator> aggregator;
  // Names the state's layout, such as "sum(bigint)". A restart is refused if it differs from the stored one.
  std::string state_name;
};

}  // namespace headrace
