#include <arrow/api.h>

#include "common/arrow_status.h"
#include "common/untrusted_json.h"
#include "delta/statistics.h"
#include "functions/conversions.h"

namespace headrace::delta {
namespace {

// Null if the statistics lack it.
const Json* find_entry(const Json& statistics, const std::string& kind, const ColumnPath& path) {
  const Json* entry = statistics.contains(kind) ? &statistics.at(kind) : nullptr;
  for (const std::string& name : path.names) {
    entry = entry != nullptr && entry->contains(name) ? &entry->at(name) : nullptr;
  }
  return entry;
}

std::optional<int64_t> integer_of(const Json* entry) {
  return entry != nullptr && entry->is_number_integer() ? std::optional(entry->get<int64_t>()) : std::nullopt;
}

// A timestamp's maximum is cut to milliseconds.
ArrayPtr end_of_millisecond(const ArrayPtr& time) {
  const int64_t micros = static_cast<const arrow::TimestampArray&>(*time).Value(0);
  if (micros > INT64_MAX - 1000) return nullptr;
  return unwrap(arrow::MakeArrayFromScalar(arrow::TimestampScalar(micros + 1000, time->type()), 1));
}

ArrayPtr bound_of(const Json* entry, const DataType& type, bool is_max) {
  constexpr int kDigitsOfDouble = 15;  // some writers, and the parser, pass a decimal through one
  if (entry == nullptr || !entry->is_primitive() || entry->is_null() || type.is(TypeId::kBinary) ||
      (type.is(TypeId::kDecimal) && type.precision() > kDigitsOfDouble)) {
    return nullptr;
  }
  std::string text = entry->is_string() ? entry->get<std::string>() : to_text(*entry);
  // A long string may have been cut to a prefix. No UTF-8 has this byte, so it sorts above every ending.
  constexpr size_t kShortestPrefix = 32;
  if (type.is(TypeId::kString) && is_max && text.size() >= kShortestPrefix) text += '\xFF';
  ArrayPtr value = unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(text), 1));
  if (!type.is(TypeId::kString))
    value = make_conversion(TypeId::kString, type, CastMode::kTry, TimeZone())(value);
  if (value->IsNull(0)) return nullptr;
  return is_max && value->type_id() == arrow::Type::TIMESTAMP ? end_of_millisecond(value) : value;
}

}  // namespace

RowSummary parse_statistics(std::string_view text) {
  Json statistics;
  try {
    statistics = parse_untrusted_json(text);
  } catch (const std::exception&) {
    statistics = nullptr;
  }
  const std::optional<int64_t> rows = integer_of(find_entry(statistics, "numRecords", {}));
  return {rows, [rows, statistics = std::move(statistics)](const ColumnPath& path) {
            const std::optional<int64_t> nulls = integer_of(find_entry(statistics, "nullCount", path));
            return ValueRange{.min = bound_of(find_entry(statistics, "minValues", path), path.type, false),
                              .max = bound_of(find_entry(statistics, "maxValues", path), path.type, true),
                              .may_have_nulls = nulls != 0,
                              .may_have_values = !nulls || nulls != rows};
          }};
}

}  // namespace headrace::delta
