#pragma once

#include <cstdint>
#include <functional>

#include "types/batch.h"

namespace headrace {

// Compares left[i] with right[j] as Spark does, giving a negative number, zero or a positive one:
// nulls first at every depth, NaN last and equal to itself, zeros equal, strings by their bytes.
using Comparator = std::function<int(int64_t left_row, int64_t right_row)>;

// The columns have one type, which is orderable. The comparator keeps them alive.
Comparator make_comparator(const ArrayPtr& left, const ArrayPtr& right);

bool is_orderable(const DataType& type);

}  // namespace headrace
