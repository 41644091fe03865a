#include "functions/row_function.h"

namespace headrace {

BoundScalar strict_function(std::vector<DataType> parameters, const DataType& result, Kernel kernel,
                            bool nullable, bool can_fail) {
  return {.parameters = std::move(parameters),
          .result = result,
          .nullable = nullable,
          .kernel = std::move(kernel),
          .can_fail = can_fail,
          .propagates_null = true};
}

BoundScalar raising(BoundScalar lenient, Failure failure) {
  lenient.can_fail = true;
  lenient.kernel = [kernel = std::move(lenient.kernel), failure = std::move(failure)](
                       std::span<const Vector> arguments, int64_t rows, const EvalContext& context) {
    ArrayPtr result = kernel(arguments, rows, context);
    if (result->null_count() == 0) return result;
    for (const Range run : Validity(arguments, rows).runs()) {
      for (int64_t row = run.begin; row < run.end; ++row) {
        if (result->IsNull(row)) throw failure(arguments, row);
      }
    }
    return result;
  };
  return lenient;
}

}  // namespace headrace
