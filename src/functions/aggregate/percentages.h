#pragma once

#include <functional>
#include <span>
#include <vector>

#include "functions/call_site.h"

namespace headrace {

// The percentiles that a call asks for: one fraction, or an array of them.
struct Percentages {
  std::vector<double> fractions{0.5};
  bool is_array = false;

  // From a call's constant second argument.
  static Percentages of(const CallSite& call);

  DataType result_type(const DataType& element) const {
    return is_array ? DataType::array(element, false) : element;
  }

  // Makes the results from `values`, which has one for each fraction of each group that `has_rows`.
  ArrayPtr results(const DataType& element, const ArrayPtr& values, const std::vector<bool>& has_rows) const;
};

}  // namespace headrace
