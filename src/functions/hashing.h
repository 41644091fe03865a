#pragma once

#include <cstdint>
#include <functional>

#include "types/batch.h"

namespace headrace {

// The hashes of Spark's hash() and xxhash64(), bit for bit.
enum class HashAlgorithm { kMurmur3, kXxHash64 };

inline constexpr uint64_t kSparkHashSeed = 42;

// Hashes a row, starting from `seed`. A null leaves the seed as it is.
using Hasher = std::function<uint64_t(int64_t row, uint64_t seed)>;

// The column must outlive the hasher.
Hasher make_hasher(const arrow::Array& column, const DataType& type, HashAlgorithm algorithm);

}  // namespace headrace
