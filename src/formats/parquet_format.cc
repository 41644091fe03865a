#include <algorithm>

#include <fmt/format.h>

#include "common/option_checks.h"
#include "common/text.h"
#include "formats/parquet.h"
#include "formats/parquet_footer.h"

namespace headrace {
namespace {

DataType merge_types(const DataType& left, const DataType& right);

Schema merge_fields(Schema left, const Schema& right) {
  for (const Field& field : right) {
    if (const auto known = find_field(left, field.name)) {
      left[*known].type = merge_types(left[*known].type, field.type);
    } else {
      left.push_back(field);
    }
  }
  return left;
}

DataType merge_types(const DataType& left, const DataType& right) {
  if (left.same_as(right) || right.is(TypeId::kNull)) return left;
  if (left.is(TypeId::kNull)) return right;
  if (left.id() == right.id()) {
    if (left.is(TypeId::kStruct)) return DataType::structure(merge_fields(left.fields(), right.fields()));
    if (left.is(TypeId::kArray))
      return DataType::array(merge_types(left.element().type, right.element().type));
    if (left.is(TypeId::kMap)) {
      return DataType::map(merge_types(left.key().type, right.key().type),
                           merge_types(left.value().type, right.value().type));
    }
    if (left.is(TypeId::kDecimal) && left.scale() == right.scale()) {
      return DataType::decimal(std::max(left.precision(), right.precision()), left.scale());
    }
  }
  throw Error(
      ErrorKind::kSpark, "CANNOT_MERGE_SCHEMAS",
      fmt::format("Failed merging schemas: one file has {} where another has {}.", left.sql(), right.sql()));
}

class ParquetFormat final : public FileFormat {
 public:
  ParquetFormat(const Options& options, const Settings& settings)
      : merges_schemas_(
            options.get_boolean("mergeSchema", settings.boolean("spark.sql.parquet.mergeSchema"))),
        codec_(options.get("compression")
                   .or_else([&] { return options.get("parquet.compression"); })
                   .value_or(settings.text("spark.sql.parquet.compression.codec"))),
        writes_int96_(equals_ignoring_case(settings.text("spark.sql.parquet.outputTimestampType"), "INT96")),
        tolerance_(options, settings) {
    refuse_options(options, "Parquet",
                   {{"datetimeRebaseMode", "CORRECTED"},
                    {"int96RebaseMode", "CORRECTED"},
                    {"parquet.encryption.column.keys"},
                    {"parquet.encryption.footer.key"}});
  }

  std::string name() const override { return "Parquet"; }

  std::optional<Schema> infer_schema(const Runtime& runtime, std::span<const FileInfo> files) const override {
    std::vector<std::optional<Schema>> schemas(files.size());
    const auto read = [&](size_t i, size_t /*worker*/) {
      try {
        schemas[i] = parquet_schema(*footers_->read(runtime.storage, files[i]), files[i].path);
      } catch (const Error& error) {
        if (tolerance_.covers(error)) return;
        if (error.condition() != "FAILED_READ_FILE.NO_HINT") throw;
        throw Error(error.kind(), "FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER",
                    std::string_view(error.what()).substr(error.condition().size() + 3), error.parameters());
      }
    };
    if (merges_schemas_) runtime.threads.for_each(files.size(), read);
    std::optional<Schema> merged;
    for (size_t i = 0; i < files.size() && (merges_schemas_ || !merged); ++i) {
      if (!merges_schemas_) read(i, 0);
      if (schemas[i]) merged = merged ? merge_fields(*std::move(merged), *schemas[i]) : schemas[i];
    }
    return merged;
  }

  FileReader reader(Storage& storage, const Schema& schema, const ScanRequest& request) const override {
    return make_parquet_reader(storage, schema, request, {footers_});
  }

  std::vector<RowSummary> summarize(Storage& storage, const FileInfo& file) const override {
    const Footer footer = footers_->read(storage, file);
    std::vector<RowSummary> groups;
    groups.reserve(footer->num_row_groups());
    for (int group = 0; group < footer->num_row_groups(); ++group)
      groups.push_back(summarize_row_group(footer, group));
    return groups;
  }

  FileEncoding encoding(const Schema& schema) const override {
    return make_parquet_encoding(schema, codec_, {.writes_int96 = writes_int96_});
  }

 private:
  bool merges_schemas_;
  std::string codec_;
  bool writes_int96_;
  Tolerance tolerance_;
  std::shared_ptr<FooterCache> footers_ = std::make_shared<FooterCache>();
};

}  // namespace

Schema read_parquet_schema(Storage& storage, const std::string& path) {
  return parquet_schema(*open_parquet(storage, path)->metadata(), path);
}

std::shared_ptr<const FileFormat> make_parquet_format(const Options& options, const Settings& settings) {
  return std::make_shared<ParquetFormat>(options, settings);
}

}  // namespace headrace
