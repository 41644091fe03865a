#include "functions/aggregate/percentages.h"

#include "functions/column.h"
#include "functions/gather.h"

namespace headrace {

Percentages Percentages::of(const CallSite& call) {
  Percentages asked{.fractions = {}, .is_array = call.type(1).is(TypeId::kArray)};
  if (asked.is_array) {
    const ArrayPtr array = call.constant(1, DataType::array(TypeId::kDouble));
    const arrow::Array& elements = *elements_of(*array);
    if (array->IsNull(0) || elements.null_count() > 0)
      throw call.mismatch("UNEXPECTED_NULL", "The percentage must not be null.");
    const Range range = Reader<Range>(*array)[0];
    for (int32_t i = range.begin; i < range.end; ++i) asked.fractions.push_back(Reader<double>(elements)[i]);
  } else {
    asked.fractions.push_back(call.constant_double(1));
  }
  for (const double fraction : asked.fractions) {
    if (!(fraction >= 0 && fraction <= 1))
      throw call.mismatch("VALUE_OUT_OF_RANGE", "The percentage must be between 0.0 and 1.0.");
  }
  return asked;
}

ArrayPtr Percentages::results(const DataType& element, const ArrayPtr& values,
                              const std::vector<bool>& has_rows) const {
  OffsetWriter arrays(std::ssize(has_rows));
  std::vector<Pick> firsts(has_rows.size());
  size_t used = 0;
  for (size_t group = 0; group < has_rows.size(); ++group) {
    if (!has_rows[group] || fractions.empty()) {
      arrays.set_null(group);
      continue;
    }
    firsts[group] = {0, static_cast<int32_t>(used)};
    arrays.end_row(group, used += fractions.size());
  }
  return is_array ? arrays.finish_arrays(result_type(element), values) : gather(element, values, firsts);
}

}  // namespace headrace
