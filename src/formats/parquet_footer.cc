#include "formats/parquet_footer.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <fmt/format.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/statistics.h>

#include "common/arrow_status.h"
#include "common/log.h"
#include "common/text.h"
#include "common/untrusted_json.h"
#include "formats/conform.h"
#include "formats/parquet.h"
#include "formats/shredded_variants.h"
#include "types/arrow_types.h"
#include "types/type_json.h"

namespace headrace {
namespace {

constexpr int64_t kColumnBufferBytes = 64 << 10;
constexpr int64_t kCachedFooterBytes = 16 << 20;  // as stored; decoded, they are several times larger

// Parquet has no timestamps in seconds, so that unit can mark INT96, which is always an instant.
constexpr arrow::TimeUnit::type kInt96Mark = arrow::TimeUnit::SECOND;

// Follows Parquet's columns while their Arrow types are walked, since those do not tell a variant.
struct Leaves {
  const parquet::SchemaDescriptor& columns;
  int next = 0;

  bool begins_variant(const arrow::DataType& group) const {
    return stores_variants(group) && !arrow::is_nested(group.field(0)->type()->id()) &&
           columns.Column(next)->schema_node()->parent()->logical_type()->is_variant();
  }
  void pass(const arrow::DataType& type) {
    if (!arrow::is_nested(type.id())) ++next;
    for (const auto& field : type.fields()) pass(*field->type());
  }
};

Schema implied_fields(const arrow::FieldVector& fields, Leaves& leaves);

DataType implied_type(const arrow::DataType& type, Leaves& leaves) {
  const bool is_variant = leaves.begins_variant(type);
  if (is_variant || !arrow::is_nested(type.id())) leaves.pass(type);
  if (is_variant) return TypeId::kVariant;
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
      return DataType::array(implied_type(*type.field(0)->type(), leaves));
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      const DataType key = implied_type(*map.key_type(), leaves);
      return DataType::map(key, implied_type(*map.item_type(), leaves));
    }
    case arrow::Type::STRUCT:
      return DataType::structure(implied_fields(type.fields(), leaves));
    default:
      return from_arrow(type);
  }
}

Schema implied_fields(const arrow::FieldVector& fields, Leaves& leaves) {
  Schema schema;
  for (const auto& field : fields) schema.push_back({field->name(), implied_type(*field->type(), leaves)});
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

// As the reader matches names: exactly if it can, and otherwise ignoring case.
const parquet::schema::Node* find_child(const parquet::schema::GroupNode& parent, const std::string& name) {
  const parquet::schema::Node* match = nullptr;
  for (int i = 0; i < parent.field_count(); ++i) {
    const parquet::schema::Node* child = parent.field(i).get();
    if (child->name() == name) return child;
    if (match == nullptr && equals_ignoring_case(child->name(), name)) match = child;
  }
  return match;
}

ValueRange range_of(const parquet::Statistics& statistics, int64_t rows, const DataType& type) {
  ValueRange range;
  if (statistics.HasNullCount()) {
    range.may_have_nulls = statistics.null_count() != 0;
    range.may_have_values = statistics.null_count() != rows;
  }
  std::shared_ptr<arrow::Scalar> min, max;
  if (!statistics.HasMinMax() || !parquet::arrow::StatisticsAsScalars(statistics, &min, &max).ok())
    return range;
  range.min = conform(unwrap(arrow::MakeArrayFromScalar(*min, 1)), type);
  range.max = conform(unwrap(arrow::MakeArrayFromScalar(*max, 1)), type);
  return range;
}

ValueRange range_of(const parquet::FileMetaData& footer, int group, const ColumnPath& path) {
  const parquet::schema::Node* node = footer.schema()->group_node();
  for (const std::string& name : path.names) {
    if (!node->is_group()) return {};
    node = find_child(static_cast<const parquet::schema::GroupNode&>(*node), name);
    if (node == nullptr) return {.may_have_values = false};
    if (node->is_repeated()) return {};
  }
  if (node->is_group()) return {};
  const auto rows = footer.RowGroup(group);
  // The library withholds the statistics of writers that are known to have sorted wrongly.
  const auto statistics = rows->ColumnChunk(footer.schema()->ColumnIndex(*node))->statistics();
  return statistics ? range_of(*statistics, rows->num_rows(), path.type) : ValueRange{};
}

}  // namespace

parquet::ReaderProperties reader_properties(int64_t file_size) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  if (file_size > kSmallParquetBytes) {
    // Reading a page at a time keeps it in the cache, however large the row group.
    properties.enable_buffered_stream();
    properties.set_buffer_size(kColumnBufferBytes);
  }
  return properties;
}

arrow::io::ReadRange range_of_chunk(const parquet::ColumnChunkMetaData& chunk) {
  int64_t first = chunk.data_page_offset();
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0)
    first = std::min(first, chunk.dictionary_page_offset());
  return {first, chunk.total_compressed_size()};
}

std::unique_ptr<parquet::ParquetFileReader> open_parquet(Storage& storage, const std::string& path,
                                                         const Footer& footer) {
  return open_parquet(storage.open(path), path, footer);
}

std::unique_ptr<parquet::ParquetFileReader> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                         const std::string& path, const Footer& footer) {
  const int64_t size = unwrap(file->GetSize());
  if (size <= kSmallParquetBytes)
    file = std::make_shared<arrow::io::BufferReader>(unwrap(file->ReadAt(0, size)));
  try {
    return parquet::ParquetFileReader::Open(std::move(file), reader_properties(size), footer);
  } catch (const std::exception& error) {
    throw failed_read("NO_HINT", path,
                      fmt::format("Could not read footer: it is damaged, or not Parquet. {}", error.what()));
  }
}

Footer FooterCache::read(Storage& storage, const FileInfo& file) {
  if (Footer known = find(file)) return known;
  Footer footer = open_parquet(storage, file.path)->metadata();
  const std::scoped_lock lock(mutex_);
  if (bytes_ < kCachedFooterBytes) {
    bytes_ += footer->size();
    footers_[file.path] = {file, footer};
  }
  return footer;
}

Footer FooterCache::find(const FileInfo& file) const {
  const std::scoped_lock lock(mutex_);
  const auto found = footers_.find(file.path);
  if (found == footers_.end()) return nullptr;
  const auto& [version, footer] = found->second;
  return version.size == file.size && version.modified == file.modified ? footer : nullptr;
}

Schema parquet_schema(const parquet::FileMetaData& footer, const std::string& path) {
  if (auto schema = stored_spark_schema(footer, path)) return *std::move(schema);
  parquet::ArrowReaderProperties properties(false);
  properties.set_coerce_int96_timestamp_unit(kInt96Mark);
  properties.set_arrow_extensions_enabled(false);
  std::shared_ptr<arrow::Schema> schema;
  const arrow::Status status = parquet::arrow::FromParquetSchema(footer.schema(), properties, &schema);
  if (!status.ok()) throw failed_read("NO_HINT", path, status.message());
  Leaves leaves{*footer.schema()};
  return implied_fields(schema->fields(), leaves);
}

RowSummary summarize_row_group(const Footer& footer, int group) {
  return {footer->RowGroup(group)->num_rows(), [footer, group](const ColumnPath& path) -> ValueRange {
            try {
              return range_of(*footer, group, path);
            } catch (const std::exception&) {
              return {};  // damage, or a wrong type: reading the row group reports it
            }
          }};
}

}  // namespace headrace
