#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "types/batch.h"

namespace headrace {

// Values of any type as self-delimiting bytes, for keys and state. The encoding is stored in checkpoints:
// scalar_encoding.h describes it, and it must not change.

enum class Fidelity {
  kExact,
  kNormalized,  // values that group together get equal bytes: one zero, one NaN
};

void encode_value(const arrow::Array& column, int64_t row, Fidelity fidelity, std::string& out);

// Builds a column from encoded values.
class ValueDecoder {
 public:
  explicit ValueDecoder(const DataType& type);
  ValueDecoder(ValueDecoder&&) noexcept;
  ~ValueDecoder();

  // Appends the value at the front of `bytes`, and removes it from them.
  void read(std::string_view& bytes);
  void append_null();
  // Returns the values so far, and starts again.
  ArrayPtr finish();

 private:
  std::unique_ptr<arrow::ArrayBuilder> builder_;
  std::shared_ptr<arrow::DataType> type_;
};

// A column of the values at the front of each of `rows`, which are removed from them.
ArrayPtr decode_column(const DataType& type, std::span<std::string_view> rows);

}  // namespace headrace
