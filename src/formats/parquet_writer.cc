#include <array>
#include <unordered_set>

#include <arrow/api.h>
#include <fmt/format.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>

#include "common/arrow_status.h"
#include "common/text.h"
#include "formats/parquet.h"
#include "formats/parquet_field_ids.h"
#include "types/arrow_types.h"
#include "types/batch_bytes.h"
#include "types/type_json.h"
#include "types/variants.h"

namespace headrace {
namespace {

// A row group is held in memory while it is written, and is the unit of parallel reading.
constexpr int64_t kRowGroupBytes = 64 << 20;

struct Codec {
  std::string_view name;
  arrow::Compression::type type;
  std::string_view extension;
};

constexpr std::array<Codec, 8> kCodecs = {{
    {"snappy", arrow::Compression::SNAPPY, ".snappy.parquet"},
    {"none", arrow::Compression::UNCOMPRESSED, ".parquet"},
    {"uncompressed", arrow::Compression::UNCOMPRESSED, ".parquet"},
    {"gzip", arrow::Compression::GZIP, ".gz.parquet"},
    {"zstd", arrow::Compression::ZSTD, ".zstd.parquet"},
    {"brotli", arrow::Compression::BROTLI, ".br.parquet"},
    {"lz4", arrow::Compression::LZ4_HADOOP, ".lz4hadoop.parquet"},
    {"lz4_raw", arrow::Compression::LZ4, ".lz4raw.parquet"},
}};

const Codec& find_codec(std::string_view name) {
  for (const Codec& codec : kCodecs) {
    if (equals_ignoring_case(codec.name, name)) return codec;
  }
  throw Error(ErrorKind::kIllegalArgument, "CODEC_NOT_AVAILABLE.WITH_AVAILABLE_CODECS_SUGGESTION",
              fmt::format("The codec {} is not available. Available codecs are {}.", name,
                          fmt::join(kCodecs | std::views::transform(&Codec::name), ", ")));
}

Schema stored_fields(Schema fields);

// Year-month intervals are stored as plain integers, as Spark stores them.
DataType stored_type(const DataType& type) {
  switch (type.id()) {
    case TypeId::kYearMonthInterval:
      return TypeId::kInt;
    case TypeId::kArray:
      return DataType::array(stored_type(type.element().type));
    case TypeId::kMap:
      return DataType::map(stored_type(type.key().type), stored_type(type.value().type));
    case TypeId::kStruct:
      return DataType::structure(stored_fields(type.fields()));
    default:
      return type;
  }
}

Schema stored_fields(Schema fields) {
  for (Field& field : fields) field.type = stored_type(field.type);
  return fields;
}

// All that files of one schema have in common, worked out once.
struct Layout {
  Schema fields;
  std::shared_ptr<arrow::Schema> schema;
  std::shared_ptr<parquet::SchemaDescriptor> columns;
  parquet::WriterProperties::Builder builder;
  std::shared_ptr<parquet::WriterProperties> properties;  // as it builds them
  std::shared_ptr<const arrow::KeyValueMetadata> footer_entries;
};

// The library's own switch for this would also change timestamps without a zone.
parquet::schema::NodePtr with_int96_instants(const parquet::schema::NodePtr& node) {
  using namespace parquet::schema;
  const auto& type = node->logical_type();
  if (node->is_group()) {
    const auto& group = static_cast<const GroupNode&>(*node);
    NodeVector fields;
    for (int i = 0; i < group.field_count(); ++i) fields.push_back(with_int96_instants(group.field(i)));
    return GroupNode::Make(node->name(), node->repetition(), fields, type->is_none() ? nullptr : type,
                           node->field_id());
  }
  if (!type->is_timestamp() || !static_cast<const parquet::TimestampLogicalType&>(*type).is_adjusted_to_utc())
    return node;
  return PrimitiveNode::Make(node->name(), node->repetition(), parquet::Type::INT96,
                             parquet::ConvertedType::NONE, -1, -1, -1, node->field_id());
}

// Gives the groups that hold variants their logical type. Only those consist of two required columns.
parquet::schema::NodePtr with_variant_groups(const parquet::schema::NodePtr& node) {
  using namespace parquet::schema;
  if (!node->is_group()) return node;
  const auto& group = static_cast<const GroupNode&>(*node);
  NodeVector fields;
  for (int i = 0; i < group.field_count(); ++i) fields.push_back(with_variant_groups(group.field(i)));
  const bool is_variant = fields.size() == 2 && fields[1]->is_required();
  const auto type = is_variant ? parquet::LogicalType::Variant() : node->logical_type();
  return GroupNode::Make(node->name(), node->repetition(), fields, type->is_none() ? nullptr : type,
                         node->field_id());
}

Layout make_layout(const Schema& schema, const Codec& codec, ParquetWriteOptions options) {
  Layout layout{.fields = stored_fields(schema)};
  parquet::WriterProperties::Builder& properties = layout.builder;
  properties.compression(codec.type)
      ->write_batch_size(kBatchRows)
      ->enable_store_decimal_as_integer()
      ->disable_dictionary()
      ->disable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  if (options.has_page_checksums) properties.enable_page_checksum();
  arrow::FieldVector fields;
  for (const Field& field : layout.fields)
    fields.push_back(with_field_ids(
        arrow::field(field.name, with_marked_variants(null_array(field.type, 0), field.type)->type()),
        field));
  layout.schema = arrow::schema(std::move(fields));
  check(parquet::arrow::ToParquetSchema(layout.schema.get(), *properties.build(), &layout.columns));
  const parquet::schema::NodePtr root = with_variant_groups(layout.columns->schema_root());
  layout.columns = std::make_shared<parquet::SchemaDescriptor>();
  layout.columns->Init(options.writes_int96 ? with_int96_instants(root) : root);
  // On numbers a dictionary costs more time than the compression, and saves little beside it.
  for (int i = 0; i < layout.columns->num_columns(); ++i) {
    const parquet::ColumnDescriptor& column = *layout.columns->Column(i);
    if (column.physical_type() == parquet::Type::BYTE_ARRAY) properties.enable_dictionary(column.path());
  }
  layout.properties = properties.build();
  // The version tells Spark that dates are in the proleptic Gregorian calendar.
  layout.footer_entries =
      arrow::key_value_metadata({"org.apache.spark.version", std::string(kSparkSchemaKey)},
                                {"4.1.2", to_text(type_to_json(DataType::structure(schema)))});
  return layout;
}

// Judged by the first values. A dictionary of strings that seldom repeat is slow to build, and saves nothing.
bool seldom_repeats(const arrow::Array& column) {
  constexpr int64_t kSample = 1024;
  if (!arrow::is_binary_like(column.type_id()) || column.length() < kSample) return false;
  const auto& values = static_cast<const arrow::BinaryArray&>(column);
  std::unordered_set<std::string_view> distinct(kSample);
  for (int64_t row = 0; row < kSample; ++row) distinct.insert(values.GetView(row));
  return std::ssize(distinct) > kSample - kSample / 32;
}

class ParquetWriter final : public FileWriter {
 public:
  ParquetWriter(std::shared_ptr<const Layout> layout, std::shared_ptr<arrow::io::OutputStream> stream)
      : layout_(std::move(layout)), stream_(std::move(stream)) {}

  void write(const Batch& rows) override {
    if (!file_) open(rows);
    if (group_bytes_ >= kRowGroupBytes) {
      check(file_->NewBufferedRowGroup());
      group_bytes_ = 0;
    }
    group_bytes_ += bytes_of(rows);
    arrow::ArrayVector columns = rows.columns;
    for (int i = 0; i < layout_->schema->num_fields(); ++i) {
      const auto& type = layout_->schema->field(i)->type();
      columns[i] = with_marked_variants(columns[i], layout_->fields[i].type);
      if (!columns[i]->type()->Equals(*type)) columns[i] = unwrap(columns[i]->View(type));
    }
    check(file_->WriteRecordBatch(*arrow::RecordBatch::Make(layout_->schema, rows.rows, std::move(columns))));
  }

  void finish() override {
    if (!file_) open({});
    check(file_->Close());
  }

 private:
  void open(const Batch& first_rows) {
    const auto root = std::static_pointer_cast<parquet::schema::GroupNode>(layout_->columns->schema_root());
    std::optional<parquet::WriterProperties::Builder> changed;
    for (const auto& [field, column] : std::views::zip(layout_->fields, first_rows.columns)) {
      if (!seldom_repeats(*column)) continue;
      if (!changed) changed = layout_->builder;
      changed->disable_dictionary(field.name);
    }
    check(parquet::arrow::FileWriter::Make(
        arrow::default_memory_pool(),
        parquet::ParquetFileWriter::Open(std::move(stream_), root,
                                         changed ? changed->build() : layout_->properties,
                                         layout_->footer_entries),
        layout_->schema, parquet::default_arrow_writer_properties(), &file_));
  }

  std::shared_ptr<const Layout> layout_;
  std::shared_ptr<arrow::io::OutputStream> stream_;  // until the file is opened
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  int64_t group_bytes_ = 0;
};

}  // namespace

FileEncoding make_parquet_encoding(const Schema& schema, std::string_view codec_name,
                                   ParquetWriteOptions options) {
  check_types(schema, "Parquet", [](const DataType& type) {
    return !type.is(TypeId::kCalendarInterval) && !(type.is(TypeId::kStruct) && type.fields().empty());
  });
  const Codec& codec = find_codec(codec_name);
  return {std::string(codec.extension),
          [layout = std::make_shared<const Layout>(make_layout(schema, codec, options))](
              std::shared_ptr<arrow::io::OutputStream> stream) {
            return std::make_unique<ParquetWriter>(layout, std::move(stream));
          }};
}

}  // namespace headrace
