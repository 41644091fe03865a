#include "types/encoded_rows.h"

#include <arrow/api.h>

#include "common/bytes.h"
#include "common/short_copy.h"
#include "types/scalar_encoding.h"

namespace headrace {
namespace {

bool is_word(const arrow::Array& column) {
  return visit_word_type(column.type_id(), [](auto*) {});
}

bool is_text(const arrow::Array& column) { return arrow::is_binary_like(column.type_id()); }

template <class T, class TakePlace>
void write_typed_words(const arrow::Array& column, int64_t rows, Fidelity fidelity, TakePlace take_place) {
  const T* values = column.data()->GetValues<T>(1);
  const bool all_valid = column.null_count() == 0;
  for (int64_t row = 0; row < rows; ++row) {
    const bool valid = all_valid || column.IsValid(row);
    char* out = take_place(row);
    *out = static_cast<char>(valid);
    store(out + 1, valid ? to_word(values[row], fidelity) : 0);
  }
}

// Writes a column into every row, at take_place(row), unless it is of another type.
template <class TakePlace>
bool write_words(const arrow::Array& column, int64_t rows, Fidelity fidelity, TakePlace take_place) {
  return visit_word_type(column.type_id(), [&]<class T>(T*) {
    write_typed_words<typename T::c_type>(column, rows, fidelity, take_place);
  });
}

// Writes a column into every row, and advances the rows' cursors.
void write_texts(const arrow::BinaryArray& column, char* bytes, std::span<size_t> cursors) {
  const bool all_valid = column.null_count() == 0;
  for (size_t row = 0; row < cursors.size(); ++row) {
    const bool valid = all_valid || column.IsValid(row);
    char* out = bytes + cursors[row];
    *out++ = static_cast<char>(valid);
    if (valid) {
      const std::string_view text = column.GetView(row);
      out = copy_short(text, write_varint(out, text.size()));
    }
    cursors[row] = out - bytes;
  }
}

}  // namespace

void EncodedRows::encode(std::span<const ArrayPtr> columns, int64_t rows, Fidelity fidelity) {
  if (std::ranges::all_of(columns, [](const ArrayPtr& column) { return is_word(*column); })) {
    const size_t stride = columns.size() * kWordValueBytes, total = stride * rows;
    ends_.resize(rows + 1);
    for (size_t end = 0; size_t& each : ends_) each = std::exchange(end, end + stride);
    bytes_.resize_and_overwrite(total, [total](char*, size_t) { return total; });
    for (char* first = bytes_.data(); const ArrayPtr& column : columns) {
      write_words(*column, rows, fidelity, [=](size_t row) { return first + row * stride; });
      first += kWordValueBytes;
    }
    return;
  }

  // First the rows' sizes. The rarer types are encoded on the way, a value at a time.
  ends_.assign(rows + 1, 0);
  size_t word_bytes = 0;
  std::vector<EncodedRows> others;
  for (const ArrayPtr& column : columns) {
    if (is_word(*column)) {
      word_bytes += kWordValueBytes;
    } else if (is_text(*column)) {
      const auto& texts = static_cast<const arrow::BinaryArray&>(*column);
      const bool all_valid = texts.null_count() == 0;
      for (int64_t row = 0; row < rows; ++row) {
        const size_t length = texts.value_length(row);
        ends_[row + 1] += 1 + (all_valid || texts.IsValid(row) ? varint_size(length) + length : 0);
      }
    } else {
      EncodedRows& other = others.emplace_back();
      for (int64_t row = 0; row < rows; ++row) {
        encode_value(*column, row, fidelity, other.bytes_);
        other.ends_.push_back(other.bytes_.size());
        ends_[row + 1] += other[row].size();
      }
    }
  }
  size_t total = 0;
  for (size_t& end : std::span(ends_).subspan(1)) end = total += end + word_bytes;

  bytes_.resize_and_overwrite(total, [total](char*, size_t) { return total; });
  cursors_.assign(ends_.begin(), ends_.end() - 1);
  auto other = others.begin();
  for (const ArrayPtr& column : columns) {
    const auto advance = [bytes = bytes_.data(), cursors = cursors_.data()](size_t row) {
      return bytes + std::exchange(cursors[row], cursors[row] + kWordValueBytes);
    };
    if (write_words(*column, rows, fidelity, advance)) continue;
    if (is_text(*column)) {
      write_texts(static_cast<const arrow::BinaryArray&>(*column), bytes_.data(), cursors_);
      continue;
    }
    for (int64_t row = 0; row < rows; ++row) {
      std::ranges::copy((*other)[row], bytes_.data() + cursors_[row]);
      cursors_[row] += (*other)[row].size();
    }
    ++other;
  }
}

void EncodedRows::clear() {
  bytes_.clear();
  ends_.resize(1);
}

std::optional<size_t> encoded_size(const DataType& type) {
  if (type.is_nested() || type.is(TypeId::kString) || type.is(TypeId::kBinary) || type.is(TypeId::kVariant))
    return std::nullopt;
  if (type.is(TypeId::kNull)) return 1;
  return type.is(TypeId::kDecimal) || type.is(TypeId::kCalendarInterval) ? kWideValueBytes : kWordValueBytes;
}

std::vector<ArrayPtr> decode_rows(std::span<const DataType> types, std::span<std::string_view> rows) {
  std::vector<ArrayPtr> columns;
  for (const DataType& type : types) columns.push_back(decode_column(type, rows));
  return columns;
}

}  // namespace headrace
