#pragma once

#include <span>
#include <vector>

#include "functions/column.h"
#include "functions/gather.h"

namespace headrace {

// For functions that only rearrange values, whatever their type: they say which, and gather() copies them.

using Picks = std::vector<Pick>;

std::vector<ArrayPtr> arrays_of(std::span<const Vector> arguments);
// The elements of arguments that are arrays.
std::vector<ArrayPtr> elements_of(std::span<const Vector> arguments);

// A row of arguments[source], among arrays_of(arguments).
inline Pick pick_of(std::span<const Vector> arguments, size_t source, int64_t row) {
  return {static_cast<int32_t>(source), static_cast<int32_t>(row & row_mask(arguments[source]))};
}

inline void pick_range(Picks& picks, size_t source, Range range) {
  for (int32_t i = range.begin; i < range.end; ++i) picks.push_back({static_cast<int32_t>(source), i});
}

bool has_null(const arrow::Array& elements, Range range);
// The rows whose array is not null and holds no null.
Validity without_null_elements(const Vector& arrays, int64_t rows);

// Throws before a function that makes elements out of nothing exhausts the memory.
void check_element_count(Int128 count);

// choose(row) gives the Pick for each valid row.
template <class Choose>
ArrayPtr pick_values(const Validity& rows, const DataType& type, std::span<const ArrayPtr> sources,
                     const Choose& choose) {
  Picks picks(rows.rows());
  for (const Range run : rows.runs()) {
    for (int64_t row = run.begin; row < run.end; ++row) picks[row] = choose(row);
  }
  return gather(type, sources, picks);
}

// fill(row, picks) appends the elements of each valid row of `out`.
template <class Fill>
Picks pick_elements(OffsetWriter& out, const Fill& fill) {
  Picks picks;
  for (const Range run : out.runs()) {
    for (int64_t row = run.begin; row < run.end; ++row) {
      fill(row, picks);
      out.end_row(row, picks.size());
    }
  }
  return picks;
}

template <class Fill>
ArrayPtr pick_arrays(Validity rows, const DataType& type, std::span<const ArrayPtr> sources,
                     const Fill& fill) {
  OffsetWriter out(std::move(rows));
  const Picks picks = pick_elements(out, fill);
  return out.finish_arrays(type, gather(type.element().type, sources, picks));
}

}  // namespace headrace
