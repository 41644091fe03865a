#include "functions/row_function.h"

#include "functions/cast.h"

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

BoundScalar constant_function(std::vector<DataType> parameters, const DataType& result, ArrayPtr value) {
  return {.parameters = std::move(parameters),
          .result = result,
          .nullable = value->IsNull(0),
          .kernel = [value = std::move(value)](std::span<const Vector>, int64_t rows,
                                               const EvalContext&) { return repeat(value, rows); },
          .can_fail = false};
}

BoundScalar with_defaults(BoundScalar function, size_t given, const std::vector<ArrayPtr>& defaults) {
  std::vector<Vector> missing;
  for (const ArrayPtr& value : std::span(defaults).last(function.parameters.size() - given))
    missing.push_back({value, true});
  function.parameters.resize(given);
  function.kernel = [kernel = std::move(function.kernel), missing](std::span<const Vector> arguments,
                                                                   int64_t rows, const EvalContext& context) {
    std::vector<Vector> all(arguments.begin(), arguments.end());
    all.insert(all.end(), missing.begin(), missing.end());
    return kernel(all, rows, context);
  };
  return function;
}

ArrayPtr default_int(int32_t value) { return single_value(TypeId::kInt, value); }

ArrayPtr default_string(std::string_view value) { return single_value(TypeId::kString, value); }

BoundScalar then_cast(BoundScalar function, const DataType& to, const Settings& settings) {
  function.kernel = [first = std::move(function.kernel),
                     second = bind_cast({function.result}, to, CastMode::kAnsi, settings).kernel](
                        std::span<const Vector> arguments, int64_t rows, const EvalContext& context) {
    return second(std::array{Vector{first(arguments, rows, context)}}, rows, context);
  };
  function.result = to;
  return function;
}

BoundScalar with_swapped_arguments(BoundScalar function) {
  std::swap(function.parameters[0], function.parameters[1]);
  function.kernel = [kernel = std::move(function.kernel)](std::span<const Vector> arguments, int64_t rows,
                                                          const EvalContext& context) {
    return kernel(std::array{arguments[1], arguments[0]}, rows, context);
  };
  return function;
}

ArrayPtr string_arrays(std::span<const Vector> arguments, int64_t rows,
                       const std::function<bool(int64_t, StringAppender&)>& fill) {
  OffsetWriter out(Validity(arguments, rows));
  StringAppender strings;
  for (const Range run : out.runs()) {
    for (int64_t row = run.begin; row < run.end; ++row) {
      if (!fill(row, strings)) out.set_null(row);
      out.end_row(row, strings.size());
    }
  }
  return out.finish_arrays(DataType::array(TypeId::kString), strings.finish());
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
