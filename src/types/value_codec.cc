#include "types/value_codec.h"

#include <array>

#include <arrow/api.h>

#include "common/arrow_status.h"
#include "common/bytes.h"
#include "types/arrow_types.h"
#include "types/scalar_encoding.h"

namespace headrace {
namespace {

using Wide = std::array<uint8_t, kWideValueBytes - 1>;

template <class Builder>
Builder& as(arrow::ArrayBuilder& builder) {
  return static_cast<Builder&>(builder);
}

void decode(arrow::ArrayBuilder& builder, const arrow::DataType& type, std::string_view& bytes) {
  const bool valid = take_raw<uint8_t>(bytes) != 0;
  const bool is_word = visit_word_type(type.id(), [&]<class T>(T*) {
    const auto value = from_word<typename T::c_type>(take_raw<int64_t>(bytes));
    check(valid ? as<arrow::NumericBuilder<T>>(builder).Append(value) : builder.AppendNull());
  });
  if (is_word) return;

  using enum arrow::Type::type;
  if (!valid) {
    if (type.id() == BOOL) take_raw<int64_t>(bytes);
    if (type.id() == DECIMAL128 || type.id() == INTERVAL_MONTH_DAY_NANO) take_raw<Wide>(bytes);
    return check(builder.AppendNull());
  }
  switch (type.id()) {
    case BOOL:
      return check(as<arrow::BooleanBuilder>(builder).Append(take_raw<int64_t>(bytes) != 0));
    case DECIMAL128:
      return check(as<arrow::FixedSizeBinaryBuilder>(builder).Append(take_raw<Wide>(bytes).data()));
    case INTERVAL_MONTH_DAY_NANO:
      return check(as<arrow::MonthDayNanoIntervalBuilder>(builder).Append(
          take_raw<arrow::MonthDayNanoIntervalType::MonthDayNanos>(bytes)));
    case STRING:
    case BINARY:
      return check(as<arrow::BinaryBuilder>(builder).Append(take_sized(bytes)));
    case LIST: {
      auto& list = as<arrow::ListBuilder>(builder);
      check(list.Append());
      for (uint64_t left = take_varint(bytes); left > 0; --left) {
        decode(*list.value_builder(), *type.field(0)->type(), bytes);
      }
      return;
    }
    case MAP: {
      auto& map = as<arrow::MapBuilder>(builder);
      const arrow::DataType& entry = *type.field(0)->type();
      check(map.Append());
      for (uint64_t left = take_varint(bytes); left > 0; --left) {
        take_raw<uint8_t>(bytes);  // the entry's tag
        decode(*map.key_builder(), *entry.field(0)->type(), bytes);
        decode(*map.item_builder(), *entry.field(1)->type(), bytes);
      }
      return;
    }
    case STRUCT:
      check(as<arrow::StructBuilder>(builder).Append());
      for (int i = 0; i < type.num_fields(); ++i) decode(*builder.child(i), *type.field(i)->type(), bytes);
      return;
    default:
      throw internal_error("Cannot decode a value of the type " + type.ToString());
  }
}

}  // namespace

void encode_value(const arrow::Array& column, int64_t row, Fidelity fidelity, std::string& out) {
  const bool valid = column.IsValid(row);
  out.push_back(valid ? 1 : 0);
  const bool is_word = visit_word_type(column.type_id(), [&]<class T>(T*) {
    append_raw(out,
               valid ? to_word(column.data()->GetValues<typename T::c_type>(1)[row], fidelity) : int64_t{0});
  });
  if (is_word) return;

  using enum arrow::Type::type;
  const auto id = column.type_id();
  if (id == BOOL) {
    append_raw(out, int64_t{valid && static_cast<const arrow::BooleanArray&>(column).Value(row)});
  } else if (id == DECIMAL128 || id == INTERVAL_MONTH_DAY_NANO) {
    append_raw(out, valid ? column.data()->GetValues<Wide>(1)[row] : Wide{});
  } else if (valid && (id == STRING || id == BINARY)) {
    append_sized(out, static_cast<const arrow::BinaryArray&>(column).GetView(row));
  } else if (valid && (id == LIST || id == MAP)) {
    const auto& list = static_cast<const arrow::ListArray&>(column);
    append_varint(out, list.value_length(row));
    for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
      encode_value(*list.values(), i, fidelity, out);
    }
  } else if (valid) {
    const auto& fields = static_cast<const arrow::StructArray&>(column);
    for (int i = 0; i < fields.num_fields(); ++i) encode_value(*fields.field(i), row, fidelity, out);
  }
}

ValueDecoder::ValueDecoder(const DataType& type)
    : builder_(unwrap(arrow::MakeBuilder(to_arrow(type)))), type_(builder_->type()) {}
ValueDecoder::ValueDecoder(ValueDecoder&&) noexcept = default;
ValueDecoder::~ValueDecoder() = default;

void ValueDecoder::read(std::string_view& bytes) { decode(*builder_, *type_, bytes); }

void ValueDecoder::append_null() { check(builder_->AppendNull()); }

ArrayPtr ValueDecoder::finish() { return unwrap(builder_->Finish()); }

ArrayPtr decode_column(const DataType& type, std::span<std::string_view> rows) {
  const std::shared_ptr<arrow::DataType> arrow_type = to_arrow(type);
  ArrayPtr column;
  visit_word_type(arrow_type->id(), [&]<class T>(T*) {
    arrow::NumericBuilder<T> builder(arrow_type, arrow::default_memory_pool());
    check(builder.Reserve(std::ssize(rows)));
    for (std::string_view& row : rows) {
      const std::string_view value = take_bytes(row, kWordValueBytes);
      if (value[0] == 0) {
        builder.UnsafeAppendNull();
      } else {
        builder.UnsafeAppend(from_word<typename T::c_type>(load<int64_t>(&value[1])));
      }
    }
    column = unwrap(builder.Finish());
  });
  if (column) return column;
  ValueDecoder decoder(type);
  for (std::string_view& row : rows) decoder.read(row);
  return decoder.finish();
}

}  // namespace headrace
