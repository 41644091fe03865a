#include "delta/typed_adds.h"

#include <ranges>

#include <arrow/array.h>

#include "delta/column_mapping.h"
#include "delta/json_rows.h"
#include "functions/cast.h"
#include "functions/json_decoder.h"
#include "types/arrow_types.h"

namespace headrace::delta {
namespace {

using enum TypeId;

bool has_bounds(const DataType& type) {
  return type.is_numeric() || type.is(kString) || type.is(kDate) || type.is(kTimestamp) ||
         type.is(kTimestampNtz);
}

// Nested like `columns`, with the leaves to which `leaf` gives a type.
Schema reshaped(const Schema& columns, const std::function<std::optional<DataType>(const DataType&)>& leaf) {
  Schema fields;
  for (const Field& column : columns) {
    if (!column.type.is(kStruct)) {
      if (const std::optional<DataType> type = leaf(column.type)) fields.push_back({column.name, *type});
    } else if (Schema inner = reshaped(column.type.fields(), leaf); !inner.empty()) {
      fields.push_back({column.name, DataType::structure(std::move(inner))});
    }
  }
  return fields;
}

DataType statistics_type(const Schema& columns) {
  const Schema bounds = reshaped(
      columns, [](const DataType& type) { return has_bounds(type) ? std::optional(type) : std::nullopt; });
  const Schema counts = reshaped(columns, [](const DataType&) { return DataType(kLong); });
  Schema fields = {{"numRecords", kLong}};
  if (!bounds.empty()) {
    for (const char* name : {"minValues", "maxValues"}) fields.push_back({name, DataType::structure(bounds)});
  }
  if (!counts.empty()) fields.push_back({"nullCount", DataType::structure(counts)});
  fields.push_back({"tightBounds", kBoolean});
  return DataType::structure(std::move(fields));
}

}  // namespace

TypedAdds::TypedAdds(const Protocol& protocol, const Metadata& metadata) {
  settings_.set("spark.sql.session.timeZone", "UTC");
  const Schema logical = metadata.schema();
  Schema stored = physical_schema(logical, mapping_mode(protocol, metadata));
  for (const std::string& name : metadata.partition_columns) {
    const Field& column = stored[find_field(logical, name).value()];
    partition_columns_.push_back({column.name, column.type});
  }
  std::erase_if(stored,
                [&](const Field& column) { return find_field(partition_columns_, column.name).has_value(); });
  // A logged timestamp may lack its zone, so readers are left to parse those as they always do.
  if (std::ranges::any_of(partition_columns_, [](const Field& column) { return column.type.is(kTimestamp); }))
    partition_columns_.clear();
  fields_ = {{kParsedStatistics, statistics_type(stored)}};
  if (!partition_columns_.empty())
    fields_.push_back({"partitionValues_parsed", DataType::structure(partition_columns_)});
}

std::vector<ArrayPtr> TypedAdds::columns(std::span<const Json> lines, const arrow::Array& statistics) const {
  std::vector columns = {JsonDecoder(fields_[0].type, {}, settings_).decode_values(statistics)};
  if (!partition_columns_.empty()) columns.push_back(partition_values(lines));
  return columns;
}

ArrayPtr TypedAdds::partition_values(std::span<const Json> lines) const {
  std::vector<Json> logged;
  logged.reserve(lines.size());
  for (const Json& line : lines) {
    Json& values = logged.emplace_back(line.value("/add/partitionValues"_json_pointer, Json::object()));
    for (Json& value : values) {
      if (value == Json("")) value = nullptr;
    }
  }
  const Batch texts =
      to_batch(reshaped(partition_columns_, [](const DataType&) { return DataType(kString); }), logged);
  arrow::ArrayVector typed;
  for (const auto& [text, column] : std::views::zip(texts.columns, partition_columns_))
    typed.push_back(cast(text, kString, column.type, CastMode::kAnsi, settings_));
  return std::make_shared<arrow::StructArray>(to_arrow(fields_[1].type), texts.rows, std::move(typed));
}

}  // namespace headrace::delta
