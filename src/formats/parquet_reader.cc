#include <algorithm>

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <fmt/format.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include "common/arrow_status.h"
#include "common/log.h"
#include "formats/conform.h"
#include "formats/parquet.h"
#include "formats/untrusted_json.h"
#include "types/arrow_types.h"
#include "types/type_json.h"

namespace headrace {
namespace {

// A file up to this size is one split, fetched by one read. Its footer is not looked at while planning.
constexpr int64_t kSmallFileBytes = 1 << 20;
constexpr int64_t kColumnBufferBytes = 64 << 10;

using Footer = std::shared_ptr<parquet::FileMetaData>;

std::unique_ptr<parquet::ParquetFileReader> open_file(Storage& storage, const std::string& path,
                                                      const Footer& footer) {
  std::shared_ptr<arrow::io::RandomAccessFile> file = storage.open(path);
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  if (const int64_t size = unwrap(file->GetSize()); size <= kSmallFileBytes) {
    file = std::make_shared<arrow::io::BufferReader>(unwrap(file->ReadAt(0, size)));
  } else {
    // Reading a page at a time keeps it in the cache, however large the row group.
    properties.enable_buffered_stream();
    properties.set_buffer_size(kColumnBufferBytes);
  }
  try {
    return parquet::ParquetFileReader::Open(std::move(file), properties, footer);
  } catch (const std::exception& error) {
    throw failed_read("CANNOT_READ_FILE_FOOTER", path,
                      fmt::format("Could not read footer: it is damaged, or not Parquet. {}", error.what()));
  }
}

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) add_leaves(child, leaves);
}

// Reads one row group of a file, or all of them in turn.
class RowGroupReader {
 public:
  RowGroupReader(std::unique_ptr<parquet::ParquetFileReader> file, std::string path,
                 std::shared_ptr<const Schema> columns, std::optional<int> only_group)
      : path_(std::move(path)), columns_(std::move(columns)) {
    parquet::ArrowReaderProperties properties(false);
    properties.set_batch_size(kBatchRows);
    properties.set_pre_buffer(false);
    properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    properties.set_arrow_extensions_enabled(false);
    file_ = guarded([&] {
      return parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(file), properties);
    });
    next_group_ = only_group.value_or(0);
    end_group_ = only_group ? *only_group + 1 : file_->num_row_groups();
    match_columns();
  }

  std::optional<Batch> operator()() {
    while (remaining_rows_ <= 0) {
      if (next_group_ == end_group_) return std::nullopt;
      start_group(next_group_++);
    }
    Batch batch{.rows = std::min(remaining_rows_, kBatchRows)};
    std::shared_ptr<arrow::RecordBatch> stored;
    if (group_) {
      stored = guarded([&] { return group_->Next(); });
      if (!stored) throw failed_read("NO_HINT", path_, "A row group has fewer rows than the footer says.");
      batch.rows = stored->num_rows();
    }
    remaining_rows_ -= batch.rows;
    for (size_t i = 0; i < columns_->size(); ++i) {
      const Field& column = (*columns_)[i];
      batch.columns.push_back(sources_[i] ? converted(stored->column(*sources_[i]), column)
                                          : null_array(column.type, batch.rows));
    }
    return batch;
  }

 private:
  // The library reports damage now as a status, now as an exception.
  template <class Action>
  typename std::invoke_result_t<Action>::ValueType guarded(Action action) const {
    std::string cause;
    try {
      auto result = action();
      if (result.ok()) return std::move(result).ValueUnsafe();
      cause = result.status().message();
    } catch (const std::exception& error) {
      cause = error.what();
    }
    throw failed_read("NO_HINT", path_, cause);
  }

  void match_columns() {
    const auto& stored = file_->manifest().schema_fields;
    arrow::FieldVector fields;
    for (const auto& field : stored) fields.push_back(field.field);
    std::vector<int> chosen;
    for (const Field& column : *columns_) {
      const auto match = match_field(fields, column.name);
      if (!match) {
        sources_.emplace_back();
        continue;
      }
      check_type(*fields[*match]->type(), column);
      const auto earlier = std::ranges::find(chosen, *match);
      sources_.emplace_back(earlier - chosen.begin());
      if (earlier != chosen.end()) continue;
      chosen.push_back(*match);
      add_leaves(stored[*match], leaves_);
    }
  }

  void check_type(const arrow::DataType& stored, const Field& column) const {
    if (const auto mismatch = find_mismatch(stored, column.type)) {
      throw failed_read(
          "PARQUET_COLUMN_DATA_TYPE_MISMATCH", path_,
          fmt::format("Data type mismatches when reading Parquet column [{}{}]. Expected Spark type {}, "
                      "actual Parquet type {}.",
                      column.name, mismatch->path, mismatch->expected, mismatch->found));
    }
  }

  void start_group(int group) {
    remaining_rows_ = guarded(
        [&] { return arrow::Result(file_->parquet_reader()->metadata()->RowGroup(group)->num_rows()); });
    if (!leaves_.empty()) group_ = guarded([&] { return file_->GetRecordBatchReader({group}, leaves_); });
  }

  ArrayPtr converted(const ArrayPtr& stored, const Field& column) const {
    try {
      return conform(stored, column.type);
    } catch (const Error& error) {
      throw failed_read("NO_HINT", path_, fmt::format("In column [{}]: {}", column.name, error.what()));
    }
  }

  std::string path_;
  std::shared_ptr<const Schema> columns_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::vector<int> leaves_;
  std::vector<std::optional<int>> sources_;  // for each column, its place in what group_ gives
  std::unique_ptr<arrow::RecordBatchReader> group_;
  int next_group_ = 0;
  int end_group_ = 0;
  int64_t remaining_rows_ = 0;
};

// Parquet has no timestamps in seconds, so that unit can mark INT96, which is always an instant.
constexpr arrow::TimeUnit::type kInt96Mark = arrow::TimeUnit::SECOND;

Schema implied_fields(const arrow::FieldVector& fields);

DataType implied_type(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::UINT8:
      return TypeId::kShort;
    case arrow::Type::UINT16:
      return TypeId::kInt;
    case arrow::Type::UINT32:
      return TypeId::kLong;
    case arrow::Type::UINT64:
      return DataType::decimal(20, 0);
    case arrow::Type::FIXED_SIZE_BINARY:
      return TypeId::kBinary;
    case arrow::Type::TIMESTAMP: {
      const auto& time = static_cast<const arrow::TimestampType&>(type);
      return time.timezone().empty() && time.unit() != kInt96Mark ? TypeId::kTimestampNtz
                                                                  : TypeId::kTimestamp;
    }
    case arrow::Type::LIST:
      return DataType::array(implied_type(*type.field(0)->type()));
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      return DataType::map(implied_type(*map.key_type()), implied_type(*map.item_type()));
    }
    case arrow::Type::STRUCT:
      return DataType::structure(implied_fields(type.fields()));
    default:
      return from_arrow(type);
  }
}

Schema implied_fields(const arrow::FieldVector& fields) {
  Schema schema;
  for (const auto& field : fields) schema.push_back({field->name(), implied_type(*field->type())});
  return schema;
}

std::optional<Schema> stored_spark_schema(const parquet::FileMetaData& footer, const std::string& path) {
  const auto& entries = footer.key_value_metadata();
  if (!entries || !entries->Contains(kSparkSchemaKey)) return std::nullopt;
  try {
    const DataType type = type_from_json(parse_untrusted_json(*entries->Get(kSparkSchemaKey)));
    if (type.is(TypeId::kStruct)) return type.fields();
  } catch (const std::exception& error) {
    log(LogLevel::kWarning,
        fmt::format("Using the Parquet types of {}, not its Spark schema: {}", path, error.what()));
  }
  return std::nullopt;
}

}  // namespace

Schema read_parquet_schema(Storage& storage, const std::string& path) {
  const Footer footer = open_file(storage, path, nullptr)->metadata();
  if (auto schema = stored_spark_schema(*footer, path)) return *std::move(schema);
  parquet::ArrowReaderProperties properties(false);
  properties.set_coerce_int96_timestamp_unit(kInt96Mark);
  properties.set_arrow_extensions_enabled(false);
  std::shared_ptr<arrow::Schema> schema;
  const arrow::Status status = parquet::arrow::FromParquetSchema(footer->schema(), properties, &schema);
  if (!status.ok()) throw failed_read("NO_HINT", path, status.message());
  return implied_fields(schema->fields());
}

FileReader make_parquet_reader(Storage& storage, Schema columns) {
  return [&storage, columns = std::make_shared<const Schema>(std::move(columns))](const FileInfo& file) {
    const auto split = [&](const Footer& footer, std::optional<int> group) -> Split {
      return [&storage, columns, path = file.path, footer, group]() -> BatchReader {
        return RowGroupReader(open_file(storage, path, footer), path, columns, group);
      };
    };
    if (file.size <= kSmallFileBytes) return std::vector{split(nullptr, std::nullopt)};
    const Footer footer = open_file(storage, file.path, nullptr)->metadata();
    std::vector<Split> splits;
    splits.reserve(footer->num_row_groups());
    for (int group = 0; group < footer->num_row_groups(); ++group) splits.push_back(split(footer, group));
    return splits;
  };
}

}  // namespace headrace
