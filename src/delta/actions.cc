#include "delta/actions.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/untrusted_json.h"
#include "types/type_json.h"

namespace headrace::delta {
namespace {

// Null if the member is absent or null.
const Json* member(const Json& object, std::string_view name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

template <class T>
std::optional<T> optional_member(const Json& object, std::string_view name) {
  const Json* value = member(object, name);
  return value != nullptr ? std::optional(value->get<T>()) : std::nullopt;
}

template <class T>
void set_if_present(Json& object, const char* name, const std::optional<T>& value) {
  if (value) object[name] = *value;
}

std::vector<std::string> read_names(const Json& object, std::string_view name) {
  return optional_member<std::vector<std::string>>(object, name).value_or(std::vector<std::string>());
}

std::map<std::string, std::string> read_map(const Json& object, std::string_view name) {
  std::map<std::string, std::string> map;
  if (const Json* entries = member(object, name)) {
    for (const auto& [key, value] : entries->items()) {
      if (!value.is_null()) map[key] = value.get<std::string>();
    }
  }
  return map;
}

PartitionValues read_partition(const Json& action) {
  PartitionValues values;
  if (const Json* entries = member(action, "partitionValues")) {
    for (const auto& [column, text] : entries->items()) {
      values.push_back({column});
      if (!text.is_null() && !text.get_ref<const std::string&>().empty())
        values.back().text = text.get<std::string>();
    }
  }
  return values;
}

Json partition_json(const PartitionValues& values) {
  Json entries = Json::object();
  for (const auto& [column, text] : values) entries[column] = text ? Json(*text) : Json();
  return entries;
}

Json line_of(const char* kind, Json action) {
  Json line;
  line[kind] = std::move(action);
  return line;
}

std::optional<DeletionVector> read_vector(const Json& action) {
  const Json* vector = member(action, "deletionVector");
  return vector != nullptr ? std::optional(DeletionVector::from_json(*vector)) : std::nullopt;
}

Json vector_json(const DeletionVector& vector) {
  Json json = {{"storageType", vector.storage_type}, {"pathOrInlineDv", vector.path_or_data}};
  set_if_present(json, "offset", vector.offset);
  json["sizeInBytes"] = vector.size;
  json["cardinality"] = vector.cardinality;
  return json;
}

AddFile read_file(const Json& action) {
  return {action.at("path").get<std::string>(),
          read_partition(action),
          action.at("size").get<int64_t>(),
          optional_member<int64_t>(action, "modificationTime").value_or(0),
          optional_member<bool>(action, "dataChange").value_or(true),
          optional_member<std::string>(action, "stats"),
          read_map(action, "tags"),
          read_vector(action)};
}

Json to_json(const Protocol& protocol) {
  Json action;
  action["minReaderVersion"] = protocol.reader_version;
  action["minWriterVersion"] = protocol.writer_version;
  if (protocol.reader_version >= 3) action["readerFeatures"] = protocol.reader_features;
  if (protocol.writer_version >= 7) action["writerFeatures"] = protocol.writer_features;
  return line_of("protocol", std::move(action));
}

Json to_json(const Metadata& metadata) {
  Json action;
  action["id"] = metadata.id;
  set_if_present(action, "name", metadata.name);
  set_if_present(action, "description", metadata.description);
  action["format"]["provider"] = "parquet";
  action["format"]["options"] = Json::object();
  action["schemaString"] = metadata.schema_json;
  action["partitionColumns"] = metadata.partition_columns;
  action["configuration"] = metadata.configuration;
  set_if_present(action, "createdTime", metadata.created_time);
  return line_of("metaData", std::move(action));
}

Json to_json(const AppTransaction& transaction) {
  Json action;
  action["appId"] = transaction.app_id;
  action["version"] = transaction.version;
  set_if_present(action, "lastUpdated", transaction.last_updated);
  return line_of("txn", std::move(action));
}

Json to_json(const DomainMetadata& domain) {
  Json action;
  action["domain"] = domain.domain;
  action["configuration"] = domain.configuration;
  action["removed"] = domain.removed;
  return line_of("domainMetadata", std::move(action));
}

Json to_json(const RemoveFile& file) {
  Json action;
  action["path"] = file.path;
  set_if_present(action, "deletionTimestamp", file.deletion_time);
  action["dataChange"] = file.data_change;
  if (file.size) {
    action["extendedFileMetadata"] = true;
    action["partitionValues"] = partition_json(file.partition);
    action["size"] = *file.size;
  }
  if (file.vector) action["deletionVector"] = vector_json(*file.vector);
  return line_of("remove", std::move(action));
}

Json file_json(const AddFile& file) {
  return {{"path", file.path},
          {"partitionValues", partition_json(file.partition)},
          {"size", file.size},
          {"dataChange", file.data_change}};
}

Json to_json(const AddFile& file) {
  Json action = file_json(file);
  action["modificationTime"] = file.modification_time;
  set_if_present(action, "stats", file.stats);
  if (!file.tags.empty()) action["tags"] = file.tags;
  if (file.vector) action["deletionVector"] = vector_json(*file.vector);
  return line_of("add", std::move(action));
}

}  // namespace

DeletionVector DeletionVector::from_json(const Json& vector) {
  return {vector.at("storageType").get<std::string>(), vector.at("pathOrInlineDv").get<std::string>(),
          optional_member<int64_t>(vector, "offset"), vector.at("sizeInBytes").get<int64_t>(),
          vector.at("cardinality").get<int64_t>()};
}

int64_t bytes_of(const std::vector<AddFile>& files) {
  return std::ranges::fold_left(files | std::views::transform(&AddFile::size), int64_t{0}, std::plus());
}

RemoveFile removal_of(const AddFile& file, int64_t time, bool data_change) {
  return {file.path, time, data_change, file.partition, file.size, file.vector};
}

bool Actions::changes_data() const {
  return std::ranges::any_of(adds, &AddFile::data_change) ||
         std::ranges::any_of(removes, &RemoveFile::data_change);
}

Schema Metadata::schema() const {
  try {
    if (const DataType type = type_from_json(parse_untrusted_json(schema_json)); type.is(TypeId::kStruct))
      return type.fields();
  } catch (const Json::exception& error) {
    throw Error(ErrorKind::kSpark, "DELTA_STATE_RECOVER_ERROR",
                fmt::format("The table's schema is damaged: {}", error.what()));
  }
  throw Error(ErrorKind::kSpark, "DELTA_STATE_RECOVER_ERROR", "The table's schema is not a struct.");
}

void Metadata::set_schema(const Schema& schema) {
  schema_json = to_text(type_to_json(DataType::structure(schema)));
}

std::string Metadata::property(const std::string& key) const {
  const auto found = configuration.find(key);
  return found == configuration.end() ? "" : found->second;
}

void Actions::read(const Json& line) {
  if (const Json* add = member(line, "add")) adds.push_back(read_file(*add));
  if (const Json* changes = member(line, "cdc")) change_files.push_back(read_file(*changes));
  if (const Json* sidecar = member(line, "sidecar"))
    sidecars.push_back(sidecar->at("path").get<std::string>());
  if (const Json* remove = member(line, "remove")) {
    removes.push_back({remove->at("path").get<std::string>(),
                       optional_member<int64_t>(*remove, "deletionTimestamp"),
                       optional_member<bool>(*remove, "dataChange").value_or(true), read_partition(*remove),
                       optional_member<int64_t>(*remove, "size"), read_vector(*remove)});
  }
  if (const Json* txn = member(line, "txn")) {
    transactions.push_back({txn->at("appId").get<std::string>(), txn->at("version").get<int64_t>(),
                            optional_member<int64_t>(*txn, "lastUpdated")});
  }
  if (const Json* domain = member(line, "domainMetadata")) {
    domains.push_back({domain->at("domain").get<std::string>(),
                       domain->at("configuration").get<std::string>(), domain->at("removed").get<bool>()});
  }
  if (const Json* table = member(line, "metaData")) {
    metadata = {table->at("id").get<std::string>(),
                optional_member<std::string>(*table, "name"),
                optional_member<std::string>(*table, "description"),
                optional_member<std::string>(*table, "schemaString").value_or(""),
                read_names(*table, "partitionColumns"),
                read_map(*table, "configuration"),
                optional_member<int64_t>(*table, "createdTime")};
  }
  if (const Json* needs = member(line, "protocol")) {
    protocol = {needs->at("minReaderVersion").get<int64_t>(), needs->at("minWriterVersion").get<int64_t>(),
                read_names(*needs, "readerFeatures"), read_names(*needs, "writerFeatures")};
  }
  if (const Json* info = member(line, "commitInfo")) commit_info = *info;
}

std::vector<Json> Actions::lines() const {
  std::vector<Json> lines;
  if (!commit_info.is_null()) lines.push_back(line_of("commitInfo", commit_info));
  if (protocol) lines.push_back(to_json(*protocol));
  if (metadata) lines.push_back(to_json(*metadata));
  for (const AppTransaction& transaction : transactions) lines.push_back(to_json(transaction));
  for (const DomainMetadata& domain : domains) lines.push_back(to_json(domain));
  for (const RemoveFile& file : removes) lines.push_back(to_json(file));
  for (const AddFile& file : adds) lines.push_back(to_json(file));
  for (const AddFile& file : change_files) lines.push_back(line_of("cdc", file_json(file)));
  return lines;
}

}  // namespace headrace::delta
