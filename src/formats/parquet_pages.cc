#include "formats/parquet_pages.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <parquet/column_page.h>

#include "common/arrow_status.h"
#include "formats/parquet_footer.h"
#include "formats/snappy.h"

namespace headrace {
namespace {

// Takes pages that the library has been told are not compressed.
class SnappyPages final : public parquet::PageReader {
 public:
  explicit SnappyPages(std::unique_ptr<PageReader> stored) : stored_(std::move(stored)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = stored_->NextPage();
    if (const auto* dictionary = dynamic_cast<const parquet::DictionaryPage*>(page.get())) {
      return std::make_shared<parquet::DictionaryPage>(decompress(*page, 0), dictionary->num_values(),
                                                       dictionary->encoding(), dictionary->is_sorted());
    }
    if (const auto* data = dynamic_cast<const parquet::DataPageV1*>(page.get())) {
      return std::make_shared<parquet::DataPageV1>(
          decompress(*page, 0), data->num_values(), data->encoding(), data->definition_level_encoding(),
          data->repetition_level_encoding(), data->uncompressed_size());
    }
    const auto* data = dynamic_cast<const parquet::DataPageV2*>(page.get());
    if (data == nullptr || !data->is_compressed()) return page;
    const int32_t definitions = data->definition_levels_byte_length();
    const int32_t repetitions = data->repetition_levels_byte_length();
    return std::make_shared<parquet::DataPageV2>(
        decompress(*page, int64_t{definitions} + repetitions), data->num_values(), data->num_nulls(),
        data->num_rows(), data->encoding(), definitions, repetitions, data->uncompressed_size());
  }

  void set_max_page_header_size(uint32_t size) override { stored_->set_max_page_header_size(size); }

 private:
  // The first `plain_bytes` are not compressed. The result lasts until the next call.
  std::shared_ptr<arrow::Buffer> decompress(const parquet::Page& page, int64_t plain_bytes) {
    constexpr size_t kBestRatio = 22;  // three bytes stand for at most 64
    if (plain_bytes < 0 || plain_bytes > page.size()) throw_damaged();
    const std::string_view stored(*page.buffer());
    const std::string_view block = stored.substr(plain_bytes);
    if (block.empty()) return page.buffer();
    const size_t size = snappy_size(block).value_or(SIZE_MAX);
    if (size > kBestRatio * block.size() || size + plain_bytes > INT32_MAX) throw_damaged();

    const auto page_bytes = static_cast<int64_t>(plain_bytes + size);
    if (const int64_t needed = page_bytes + int64_t{kSnappySlack}; !buffer_ || buffer_->size() < needed)
      buffer_ = unwrap(arrow::AllocateBuffer(needed));
    char* values = std::copy_n(stored.begin(), plain_bytes, buffer_->mutable_data_as<char>());
    if (!decompress_snappy(block, {values, size})) throw_damaged();
    return arrow::SliceBuffer(buffer_, 0, page_bytes);
  }

  [[noreturn]] static void throw_damaged() { throw parquet::ParquetException("A Snappy page is damaged."); }

  std::unique_ptr<PageReader> stored_;
  std::shared_ptr<arrow::Buffer> buffer_;
};

// Some writers leave data pages without values, which a column's reader would take for its end.
class FilledPages final : public parquet::PageReader {
 public:
  explicit FilledPages(std::unique_ptr<PageReader> all) : all_(std::move(all)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    while (true) {
      std::shared_ptr<parquet::Page> page = all_->NextPage();
      const auto* data = dynamic_cast<const parquet::DataPage*>(page.get());
      if (data == nullptr || data->num_values() != 0) return page;
    }
  }

  void set_max_page_header_size(uint32_t size) override { all_->set_max_page_header_size(size); }

 private:
  std::unique_ptr<PageReader> all_;
};

// The library makes up for their mistakes in the sizes and the flags of pages.
bool has_faulty_writer(const parquet::FileMetaData& footer) {
  using Version = parquet::ApplicationVersion;
  return footer.writer_version().VersionLt(Version::PARQUET_816_FIXED_VERSION()) ||
         footer.writer_version().VersionLt(Version::PARQUET_CPP_10353_FIXED_VERSION());
}

std::unique_ptr<parquet::PageReader> all_pages(const std::shared_ptr<arrow::io::RandomAccessFile>& input,
                                               parquet::ParquetFileReader& file, int group, int leaf) {
  const auto rows = file.metadata()->RowGroup(group);
  const auto chunk = rows->ColumnChunk(leaf);
  const auto [offset, length] = range_of_chunk(*chunk);
  const int64_t file_size = unwrap(input->GetSize());
  const bool is_inside = offset >= 0 && length >= 0 && length <= file_size - offset;
  // A small file is in the library's memory already.
  if (file_size <= kSmallParquetBytes || !is_inside || chunk->compression() != arrow::Compression::SNAPPY ||
      chunk->crypto_metadata() || has_faulty_writer(*file.metadata()))
    return file.RowGroup(group)->GetColumnPageReader(leaf);
  parquet::ReaderProperties properties = reader_properties(file_size);
  return std::make_unique<SnappyPages>(
      parquet::PageReader::Open(properties.GetStream(input, offset, length), chunk->num_values(),
                                arrow::Compression::UNCOMPRESSED, properties));
}

}  // namespace

std::unique_ptr<parquet::PageReader> open_pages(const std::shared_ptr<arrow::io::RandomAccessFile>& input,
                                                parquet::ParquetFileReader& file, int group, int leaf) {
  return std::make_unique<FilledPages>(all_pages(input, file, group, leaf));
}

}  // namespace headrace
