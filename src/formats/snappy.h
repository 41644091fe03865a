#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace headrace {

// How far decompress_snappy() may read and write past the end of `out`.
inline constexpr size_t kSnappySlack = 8;

// What a block says that it holds.
std::optional<size_t> snappy_size(std::string_view block);

// Returns false unless `block` is in Snappy's format and fills `out` exactly.
//
// Snappy's own decoder calls through its symbol table for every element when it is built as a shared library,
// which made it the largest cost of a Parquet scan.
[[nodiscard]] bool decompress_snappy(std::string_view block, std::span<char> out);

}  // namespace headrace
