#include "delta/checkpoint.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include "common/arrow_status.h"
#include "common/text.h"
#include "delta/json_rows.h"
#include "delta/properties.h"
#include "delta/typed_adds.h"
#include "formats/parquet.h"
#include "types/arrow_types.h"

namespace headrace::delta {
namespace {

using enum TypeId;

// A row has the shape of a commit's line, so both go through the same JSON.
Schema checkpoint_schema() {
  const DataType map = DataType::map(kString, kString);
  const DataType names = DataType::array(kString);
  const auto record = [](Schema fields) { return DataType::structure(std::move(fields)); };
  const DataType vector = record({{"storageType", kString},
                                  {"pathOrInlineDv", kString},
                                  {"offset", kInt},
                                  {"sizeInBytes", kInt},
                                  {"cardinality", kLong}});
  return {
      {"txn", record({{"appId", kString}, {"version", kLong}, {"lastUpdated", kLong}})},
      {"add", record({{"path", kString},
                      {"partitionValues", map},
                      {"size", kLong},
                      {"modificationTime", kLong},
                      {"dataChange", kBoolean},
                      {"tags", map},
                      {"deletionVector", vector},
                      {"stats", kString}})},
      {"remove", record({{"path", kString},
                         {"deletionTimestamp", kLong},
                         {"dataChange", kBoolean},
                         {"extendedFileMetadata", kBoolean},
                         {"partitionValues", map},
                         {"size", kLong},
                         {"deletionVector", vector}})},
      {"metaData", record({{"id", kString},
                           {"name", kString},
                           {"description", kString},
                           {"format", record({{"provider", kString}, {"options", map}})},
                           {"schemaString", kString},
                           {"partitionColumns", names},
                           {"configuration", map},
                           {"createdTime", kLong}})},
      {"protocol", record({{"minReaderVersion", kInt},
                           {"minWriterVersion", kInt},
                           {"readerFeatures", names},
                           {"writerFeatures", names}})},
      {"domainMetadata", record({{"domain", kString}, {"configuration", kString}, {"removed", kBoolean}})},
  };
}

void extend_adds(Schema& schema, std::span<const Field> more) {
  DataType& type = schema[*find_field(schema, "add")].type;
  Schema fields = type.fields();
  fields.append_range(more);
  type = DataType::structure(std::move(fields));
}

Field sidecar_column() { return {"sidecar", DataType::structure({{"path", kString}})}; }

// What is read of a checkpoint: also the paths of its sidecars, and statistics that it has as a struct.
Schema wanted_schema(const Schema& stored) {
  Schema schema = checkpoint_schema();
  schema.push_back(sidecar_column());
  const auto add = find_field(stored, "add");
  if (!add) return schema;
  const Schema& stored_fields = stored[*add].type.fields();
  if (const auto parsed = find_field(stored_fields, kParsedStatistics))
    extend_adds(schema, {&stored_fields[*parsed], 1});
  return schema;
}

void read_rows(const Schema& schema, const Batch& batch, Actions& actions) {
  for (int64_t row = 0; row < batch.rows; ++row) {
    Json line;
    for (size_t i = 0; i < schema.size(); ++i) {
      if (batch.columns[i]->IsValid(row)) line[schema[i].name] = to_json(*batch.columns[i], row);
    }
    if (const auto add = line.find("add");
        add != line.end() && !add->contains("stats") && add->contains(kParsedStatistics)) {
      std::string text = to_text(add->at(kParsedStatistics));
      (*add)["stats"] = std::move(text);
    }
    actions.read(line);
  }
}

void read_batches(Storage& storage, const std::string& path, const Schema& schema,
                  const std::function<void(const Batch&)>& take_in) {
  try {
    const ScanRequest everything{{std::from_range, std::views::iota(size_t{0}, schema.size())}};
    for (const Split& split : make_parquet_reader(storage, schema, everything)({.path = path})) {
      BatchReader reader = split();
      while (const auto batch = reader()) take_in(*batch);
    }
  } catch (const Json::exception& error) {
    throw damaged_file(path, error.what());
  }
}

Actions read_columns(Storage& storage, const std::string& path, const Schema& schema) {
  Actions actions;
  read_batches(storage, path, schema, [&](const Batch& batch) { read_rows(schema, batch, actions); });
  return actions;
}

// The column of adds, or that of removes.
class FileActions {
 public:
  explicit FileActions(const ArrayPtr& column)
      : files_(std::static_pointer_cast<arrow::StructArray>(column)),
        paths_(std::static_pointer_cast<arrow::StringArray>(files_->GetFieldByName("path"))),
        vectors_(files_->GetFieldByName("deletionVector")),
        times_(std::static_pointer_cast<arrow::Int64Array>(files_->GetFieldByName("deletionTimestamp"))) {}

  int64_t count() const { return files_->length() - files_->null_count(); }

  bool stands(int64_t row, const CarriedFiles& carried) const {
    if (files_->IsNull(row) || (times_ && has_expired((*times_)[row], carried.deleted_before))) return false;
    std::optional<DeletionVector> vector;
    if (vectors_->IsValid(row)) vector = DeletionVector::from_json(to_json(*vectors_, row));
    return !carried.is_superseded(paths_->GetString(row), vector);
  }

 private:
  std::shared_ptr<arrow::StructArray> files_;
  std::shared_ptr<arrow::StringArray> paths_;
  ArrayPtr vectors_;
  std::shared_ptr<arrow::Int64Array> times_;  // null for adds
};

// Gives `write` the rows that still stand, and returns their number.
int64_t carry_over(Storage& storage, const Schema& schema, const CarriedFiles& carried,
                   const std::function<void(const Batch&)>& write) {
  int64_t found = 0;
  int64_t written = 0;
  read_batches(storage, carried.checkpoint, schema, [&](const Batch& batch) {
    const FileActions adds(batch.columns[*find_field(schema, "add")]);
    const FileActions removes(batch.columns[*find_field(schema, "remove")]);
    found += adds.count() + removes.count();
    std::vector<uint32_t> standing;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (adds.stands(row, carried) || removes.stands(row, carried)) standing.push_back(row);
    }
    if (!standing.empty()) write(take(batch, standing));
    written += std::ssize(standing);
  });
  // Another writer may have put its own in that place, with the files in sidecars.
  if (found != carried.count) throw damaged_file(carried.checkpoint, "it is not as it was written.");
  return written;
}

}  // namespace

Actions read_checkpoint(Storage& storage, const std::string& path) {
  return read_columns(storage, path, wanted_schema(read_parquet_schema(storage, path)));
}

std::vector<std::string> read_sidecar_paths(Storage& storage, const std::string& path) {
  return read_columns(storage, path, {sidecar_column()}).sidecars;
}

CheckpointSize write_checkpoint(Storage& storage, const std::string& path, const Actions& state,
                                const std::optional<CarriedFiles>& carried) {
  const Schema plain = checkpoint_schema();
  Schema schema = plain;
  const size_t add = *find_field(schema, "add");
  const bool keeps_text =
      parse_boolean(state.metadata->property("delta.checkpoint.writeStatsAsJson")) != false;
  if (!keeps_text) {
    Schema fields = schema[add].type.fields();
    fields.pop_back();  // "stats"
    schema[add].type = DataType::structure(std::move(fields));
  }
  std::optional<TypedAdds> typed;
  if (is_on(*state.metadata, "delta.checkpoint.writeStatsAsStruct"))
    extend_adds(schema, typed.emplace(*state.protocol, *state.metadata).fields());
  const std::vector<Json> lines = state.lines();
  // Readers find a checkpoint by listing, so it must appear whole.
  const auto memory = unwrap(arrow::io::BufferOutputStream::Create());
  // Without checksums, damage to one checkpoint would be carried into all later ones.
  const auto writer = make_parquet_encoding(schema, "snappy", {.has_page_checksums = true}).open(memory);
  const int64_t carried_rows =
      carried ? carry_over(storage, schema, *carried, [&](const Batch& rows) { writer->write(rows); }) : 0;
  for (const auto chunk : lines | std::views::chunk(kBatchRows)) {
    Batch rows = to_batch(plain, chunk);
    const auto& adds = static_cast<const arrow::StructArray&>(*rows.columns[add]);
    arrow::ArrayVector fields = adds.fields();
    if (!keeps_text) fields.pop_back();
    if (typed) fields.append_range(typed->columns(chunk, *adds.GetFieldByName("stats")));
    rows.columns[add] = std::make_shared<arrow::StructArray>(to_arrow(schema[add].type), rows.rows, fields,
                                                             adds.null_bitmap());
    writer->write(rows);
  }
  writer->finish();
  storage.put(path, std::string_view(*unwrap(memory->Finish())));
  return {carried_rows + std::ssize(lines),
          carried_rows + std::ssize(state.adds) + std::ssize(state.removes)};
}

}  // namespace headrace::delta
