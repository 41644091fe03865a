#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include <parquet/file_reader.h>

#include "formats/row_summary.h"
#include "storage/storage.h"

namespace headrace {

// A file up to this size is fetched by one read.
inline constexpr int64_t kSmallParquetBytes = 1 << 20;

using Footer = std::shared_ptr<parquet::FileMetaData>;

parquet::ReaderProperties reader_properties(int64_t file_size);
arrow::io::ReadRange range_of_chunk(const parquet::ColumnChunkMetaData& chunk);

// Reads the footer unless it is given.
std::unique_ptr<parquet::ParquetFileReader> open_parquet(Storage& storage, const std::string& path,
                                                         const Footer& footer = nullptr);
std::unique_ptr<parquet::ParquetFileReader> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                         const std::string& path, const Footer& footer);

// Keeps the footers that planning has read, for the scan that follows. Thread-safe.
class FooterCache {
 public:
  Footer read(Storage& storage, const FileInfo& file);
  // Null unless this very version of the file has been read.
  Footer find(const FileInfo& file) const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::pair<FileInfo, Footer>> footers_;  // guarded by mutex_
  int64_t bytes_ = 0;                                                     // guarded by mutex_
};

// The schema that Spark stored in the footer, or else the one that the Parquet types imply.
Schema parquet_schema(const parquet::FileMetaData& footer, const std::string& path);

RowSummary summarize_row_group(const Footer& footer, int group);

}  // namespace headrace
