#include "functions/compare.h"

#include <bit>

#include "functions/column.h"

namespace headrace {
namespace {

void append_big_endian(std::string& out, uint64_t value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(std::byteswap(value));
  out.append(bytes.data(), bytes.size());
}

constexpr uint64_t kSignBit = uint64_t{1} << 63;

void append_ordered(std::string& out, int64_t value) { append_big_endian(out, value ^ kSignBit); }

void append_ordered(std::string& out, double value) {
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);  // the sum has no negative zero
  append_big_endian(out, is_nan(value) ? UINT64_MAX : ((bits & kSignBit) != 0 ? ~bits : bits | kSignBit));
}

}  // namespace

void append_sort_key(std::string& out, const arrow::Array& column, int64_t row, const DataType& type) {
  // A sequence ends with a byte below any that can begin an item, so a prefix sorts first.
  constexpr char kEnd = 0;
  constexpr char kNull = 1;
  constexpr char kPresent = 2;
  out += column.IsNull(row) ? kNull : kPresent;
  if (column.IsNull(row)) return;
  switch (type.id()) {
    case TypeId::kBoolean:
      out += static_cast<char>(Reader<bool>(column)[row]);
      break;
    case TypeId::kDecimal: {
      const Int128 value = Reader<Int128>(column)[row];
      append_ordered(out, static_cast<int64_t>(value >> 64));
      append_big_endian(out, static_cast<uint64_t>(value));
      break;
    }
    case TypeId::kString:
    case TypeId::kBinary:
      for (const char byte : Reader<std::string_view>(column)[row]) {
        out += byte;
        if (byte == kEnd) out += '\xFF';
      }
      out.append(2, kEnd);
      break;
    case TypeId::kArray: {
      const Range range = Reader<Range>(column)[row];
      for (int32_t i = range.begin; i < range.end; ++i)
        append_sort_key(out, *elements_of(column), i, type.element().type);
      out += kEnd;
      break;
    }
    case TypeId::kStruct:
      for (int i = 0; i < std::ssize(type.fields()); ++i) {
        append_sort_key(out, *static_cast<const arrow::StructArray&>(column).field(i), row,
                        type.fields()[i].type);
      }
      break;
    default:
      with_number_type(type, [&]<class T>() {
        append_ordered(out,
                       std::conditional_t<std::is_integral_v<T>, int64_t, double>{Reader<T>(column)[row]});
      });
  }
}

}  // namespace headrace
