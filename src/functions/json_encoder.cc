#include "functions/json_encoder.h"

#include "functions/base64.h"
#include "functions/column.h"
#include "functions/json_tape.h"

namespace headrace {
namespace {

using enum TypeId;

TextFormatter plain_formatter(const arrow::Array& column, const DataType& type) {
  return make_text_formatter(column, type, TimeZone(), TextStyle::kJava);
}

TextFormatter as_string(TextFormatter format) {
  return [format = std::move(format), text = std::string()](std::string& out, int64_t row) mutable {
    text.clear();
    format(text, row);
    append_json_string(out, text);
  };
}

template <class T, class Append>
TextFormatter from_values(const arrow::Array& column, Append append) {
  return [values = Reader<T>(column), append = std::move(append)](std::string& out, int64_t row) {
    append(out, values[row]);
  };
}

TextFormatter bracketed(const arrow::Array& column, std::string_view brackets, TextFormatter item) {
  return from_values<Range>(column, [brackets, item = std::move(item)](std::string& out, Range range) {
    out += brackets[0];
    for (int32_t i = range.begin; i < range.end; ++i) item(i == range.begin ? out : out += ',', i);
    out += brackets[1];
  });
}

// JSON has no NaN or Infinity, so they are written as strings.
TextFormatter floating_formatter(TextFormatter format) {
  return [format = std::move(format)](std::string& out, int64_t row) {
    const size_t start = out.size();
    format(out, row);
    if (out.back() == 'N' || out.back() == 'y') out.insert(start, "\"").append("\"");
  };
}

}  // namespace

JsonEncoder::JsonEncoder(const Options& options, const Settings& settings)
    : times_(options, settings),
      omits_null_fields_(options.get_boolean(
          "ignoreNullFields", settings.find("spark.sql.jsonGenerator.ignoreNullFields") != "false")) {
  for (const std::string name : {"pretty", "writeNonAsciiCharacterAsCodePoint"}) {
    if (options.get_boolean(name, false)) throw unsupported("The JSON option " + name);
  }
}

TextFormatter JsonEncoder::formatter(const arrow::Array& column, const DataType& type) const {
  TextFormatter present = present_formatter(column, type);
  if (column.null_count() == 0) return present;
  return [&column, present = std::move(present)](std::string& out, int64_t row) {
    if (column.IsValid(row)) {
      present(out, row);
    } else {
      out += "null";
    }
  };
}

TextFormatter JsonEncoder::formatter(std::span<const ArrayPtr> columns, const Schema& schema) const {
  struct Member {
    std::string label;
    const arrow::Array* column;
    TextFormatter format;
  };
  std::vector<Member> members;
  members.reserve(schema.size());
  for (size_t i = 0; i < schema.size(); ++i) {
    std::string label;
    append_json_string(label, schema[i].name);
    members.push_back({label + ':', columns[i].get(), formatter(*columns[i], schema[i].type)});
  }
  return [this, members = std::move(members)](std::string& out, int64_t row) {
    const size_t start = (out += '{').size();
    for (const Member& member : members) {
      if (omits_null_fields_ && member.column->IsNull(row)) continue;
      if (out.size() > start) out += ',';
      member.format(out += member.label, row);
    }
    out += '}';
  };
}

TextFormatter JsonEncoder::present_formatter(const arrow::Array& column, const DataType& type) const {
  using Text = std::string_view;
  switch (type.id()) {
    case kStruct:
      return formatter(static_cast<const arrow::StructArray&>(column).fields(), type.fields());
    case kArray:
      return bracketed(column, "[]", formatter(*elements_of(column), type.element().type));
    case kMap:
      return bracketed(
          column, "{}",
          [key = as_string(plain_formatter(*keys_of(column), type.key().type)),
           value = formatter(*values_of(column), type.value().type)](std::string& out, int64_t entry) {
            key(out, entry);
            value(out += ':', entry);
          });
    case kFloat:
    case kDouble:
      return floating_formatter(plain_formatter(column, type));
    case kString:
      return from_values<Text>(column, append_json_string);
    case kBinary:
      return as_string(
          from_values<Text>(column, [](std::string& out, Text bytes) { append_base64(out, bytes); }));
    case kDate:
      return as_string(from_values<int32_t>(
          column, [this](std::string& out, int32_t date) { times_.append_date(out, date); }));
    case kTimestamp:
      return as_string(from_values<int64_t>(
          column, [this](std::string& out, int64_t time) { times_.append_timestamp(out, time); }));
    case kTimestampNtz:
      return as_string(from_values<int64_t>(
          column, [this](std::string& out, int64_t time) { times_.append_timestamp_ntz(out, time); }));
    case kYearMonthInterval:
    case kDayTimeInterval:
    case kCalendarInterval:
      return as_string(plain_formatter(column, type));
    default:
      return plain_formatter(column, type);
  }
}

}  // namespace headrace
