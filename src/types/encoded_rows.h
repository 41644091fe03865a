#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/value_codec.h"

namespace headrace {

// The rows of a batch, each as its values' encodings one after another. Reusable, to keep its buffers.
class EncodedRows {
 public:
  // Works a column at a time.
  void encode(std::span<const ArrayPtr> columns, int64_t rows, Fidelity fidelity);

  void clear();
  // Adds a row whose bytes are `head` and then `tail`.
  void append(std::string_view head, std::string_view tail = {}) {
    bytes_.append(head).append(tail);
    ends_.push_back(bytes_.size());
  }

  size_t size() const { return ends_.size() - 1; }
  std::string_view operator[](size_t row) const {
    return {bytes_.data() + ends_[row], ends_[row + 1] - ends_[row]};
  }

 private:
  std::string bytes_;
  std::vector<size_t> ends_ = {0};
  std::vector<size_t> cursors_;
};

// The size that every value of this type encodes to, if there is one.
std::optional<size_t> encoded_size(const DataType& type);

// The columns of encoded rows, which are consumed.
std::vector<ArrayPtr> decode_rows(std::span<const DataType> types, std::span<std::string_view> rows);

}  // namespace headrace
