#include "functions/function_table.h"

namespace headrace {

void FunctionTable::scalar(Names names, BoundScalar function) {
  const Arity arity{function.parameters.size()};
  scalar(names, arity,
         [function = std::move(function)](const CallSite& call) { return call.checked(function); });
}

void FunctionTable::scalar(Names names, Arity arity, const ScalarBinder& bind) {
  for (const std::string_view name : names) forms_[std::string(name)].push_back({arity, bind, {}});
}

void FunctionTable::aggregate(Names names, Arity arity, const AggregateBinder& bind) {
  for (const std::string_view name : names) forms_[std::string(name)].push_back({arity, {}, bind});
}

}  // namespace headrace
