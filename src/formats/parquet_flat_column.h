#pragma once

#include <memory>

#include <arrow/array.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>

namespace headrace {

// Reads a top-level column of numbers or strings straight into its arrays. The library's Arrow reader, which
// takes every other column, goes through builders and takes about twice as long.
// Like the library, it reports damage by an exception of any type.
class FlatColumn {
 public:
  static bool can_read(const parquet::arrow::SchemaField& field, const parquet::SchemaDescriptor& columns);
  // `columns` must outlive it.
  static std::unique_ptr<FlatColumn> open(const parquet::arrow::SchemaField& field,
                                          const parquet::SchemaDescriptor& columns,
                                          std::unique_ptr<parquet::PageReader> pages);

  virtual ~FlatColumn() = default;
  // Exactly so many rows: in one array, unless they are too large for that.
  virtual arrow::ArrayVector read(int64_t rows) = 0;
};

}  // namespace headrace
