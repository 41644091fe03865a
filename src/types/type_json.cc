#include "types/type_json.h"

#include <utility>

#include <fmt/format.h>

#include "common/error.h"
#include "common/text.h"

namespace headrace {
namespace {

constexpr int kMaxDepth = 100;

// The JSON form spells the integers differently from SQL.
std::string plain_name(const DataType& type) {
  switch (type.id()) {
    case TypeId::kByte:
      return "byte";
    case TypeId::kShort:
      return "short";
    case TypeId::kInt:
      return "integer";
    case TypeId::kLong:
      return "long";
    default:
      return type.simple_string();
  }
}

DataType plain_type(const std::string& name) {
  for (uint8_t id = 0; id < std::to_underlying(TypeId::kArray); ++id) {
    if (DataType type(static_cast<TypeId>(id)); plain_name(type) == name) return type;
  }
  if (name == "decimal") return TypeId::kDecimal;
  if (name.starts_with("decimal(") && name.ends_with(')')) {
    const auto parts = split(std::string_view(name).substr(8, name.size() - 9), ',');
    const auto precision = parse_integer(trim(parts.front())), scale = parse_integer(trim(parts.back()));
    if (parts.size() == 2 && precision && scale && std::in_range<int>(*precision) &&
        std::in_range<int>(*scale)) {
      return DataType::decimal(static_cast<int>(*precision), static_cast<int>(*scale));
    }
  }
  for (uint8_t start = 0; start <= std::to_underlying(IntervalField::kSecond); ++start) {
    const auto last =
        IntervalField{start} <= IntervalField::kMonth ? IntervalField::kMonth : IntervalField::kSecond;
    for (uint8_t end = start; end <= std::to_underlying(last); ++end) {
      DataType type = DataType::interval(IntervalField{start}, IntervalField{end});
      if (type.simple_string() == name) return type;
    }
  }
  throw unsupported(fmt::format("The data type {}", name));
}

DataType read_type(const Json& json, int depth) {
  if (depth > kMaxDepth) throw unsupported(fmt::format("A type nested more than {} deep", kMaxDepth));
  if (json.is_string()) return plain_type(json.get<std::string>());
  const auto kind = json.at("type").get<std::string>();
  if (kind == "array") {
    return DataType::array(read_type(json.at("elementType"), depth + 1), json.value("containsNull", true));
  }
  if (kind == "map") {
    return DataType::map(read_type(json.at("keyType"), depth + 1), read_type(json.at("valueType"), depth + 1),
                         json.value("valueContainsNull", true));
  }
  if (kind != "struct") throw unsupported(fmt::format("The data type {}", kind));
  Schema fields;
  for (const Json& field : json.at("fields").get_ref<const Json::array_t&>()) {
    const auto metadata = field.find("metadata");
    const bool has_metadata = metadata != field.end() && metadata->is_object() && !metadata->empty();
    fields.push_back({field.at("name").get<std::string>(), read_type(field.at("type"), depth + 1),
                      field.value("nullable", true), has_metadata ? to_text(*metadata) : ""});
  }
  return DataType::structure(std::move(fields));
}

}  // namespace

Json type_to_json(const DataType& type) {
  if (!type.is_nested()) return plain_name(type);
  if (type.is(TypeId::kArray)) {
    return {{"type", "array"},
            {"elementType", type_to_json(type.element().type)},
            {"containsNull", type.element().nullable}};
  }
  if (type.is(TypeId::kMap)) {
    return {{"type", "map"},
            {"keyType", type_to_json(type.key().type)},
            {"valueType", type_to_json(type.value().type)},
            {"valueContainsNull", type.value().nullable}};
  }
  Json fields = Json::array();
  for (const Field& field : type.fields()) {
    fields.push_back({{"name", field.name},
                      {"type", type_to_json(field.type)},
                      {"nullable", field.nullable},
                      {"metadata", field.metadata.empty() ? Json::object() : Json::parse(field.metadata)}});
  }
  return {{"type", "struct"}, {"fields", std::move(fields)}};
}

DataType type_from_json(const Json& json) {
  try {
    return read_type(json, 0);
  } catch (const Json::exception& error) {
    throw Error(ErrorKind::kIllegalArgument, "INVALID_JSON_DATA_TYPE",
                fmt::format("Failed to convert JSON to a data type: {}", error.what()));
  }
}

}  // namespace headrace
