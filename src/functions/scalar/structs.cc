// Making structs.

#include <fmt/format.h>

#include "functions/families.h"
#include "functions/function_table.h"

namespace headrace {
namespace {

BoundScalar bind_named_struct(const CallSite& call) {
  if (call.size() % 2 != 0) {
    throw analysis_error(
        "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
        fmt::format("The `named_struct` requires pairs of a name and a value, but it has {} parameters.",
                    call.size()));
  }
  Schema fields;
  for (size_t i = 0; i < call.size(); i += 2) {
    if (!call.type(i).is(TypeId::kString) || !call.arguments[i].constant) {
      throw call.mismatch("CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING",
                          "The names of fields must be constant strings.");
    }
    fields.push_back({call.constant_string(i), call.type(i + 1), call.arguments[i + 1].nullable});
  }
  const DataType result = DataType::structure(std::move(fields));
  const auto kernel = [result](std::span<const Vector> arguments, int64_t rows, const EvalContext&) {
    std::vector<ArrayPtr> values;
    for (size_t i = 1; i < arguments.size(); i += 2) values.push_back(arguments[i].expand(rows));
    return Validity(rows).attach(result, {}, values);
  };
  return {
      .parameters = call.types(), .result = result, .nullable = false, .kernel = kernel, .can_fail = false};
}

}  // namespace

void register_structs(FunctionTable& table) {
  table.scalar({"named_struct"}, {0, Arity::kAny}, bind_named_struct);
}

}  // namespace headrace
