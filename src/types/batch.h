#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <arrow/type_fwd.h>

#include "types/data_type.h"

namespace headrace {

// A column of exactly the type that to_arrow() gives. It may be a slice, with an offset.
using ArrayPtr = std::shared_ptr<arrow::Array>;

// Positions of rows in a batch.
using RowIndices = std::span<const uint32_t>;

// The number of rows that producers aim at, so that a batch stays in the cache.
inline constexpr int64_t kBatchRows = 8192;

// Columns of equal length. Their names and types are in the plan. There may be rows and no columns.
struct Batch {
  std::vector<ArrayPtr> columns;
  int64_t rows = 0;
};

ArrayPtr null_array(const DataType& type, int64_t rows);
// The first value of `value`, `rows` times.
ArrayPtr repeat(const ArrayPtr& value, int64_t rows);

ArrayPtr take(const ArrayPtr& column, RowIndices rows);
Batch take(const Batch& batch, RowIndices rows);
// The rows where a boolean column is true, not false or null.
std::vector<uint32_t> true_rows(const arrow::Array& mask);
Batch filter(const Batch& batch, const arrow::Array& mask);
Batch slice(const Batch& batch, int64_t offset, int64_t rows);

Batch empty_batch(const Schema& schema);
Batch concatenate(const Schema& schema, std::span<const Batch> batches);

}  // namespace headrace
