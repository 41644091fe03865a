#pragma once

#include <memory>

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

namespace headrace {

// The pages of a column in a row group, decompressed. `input` is the file that `file` reads.
// Like the library, it reports damage by an exception of any type.
std::unique_ptr<parquet::PageReader> open_pages(const std::shared_ptr<arrow::io::RandomAccessFile>& input,
                                                parquet::ParquetFileReader& file, int group, int leaf);

}  // namespace headrace
