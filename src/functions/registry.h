#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "functions/aggregator.h"
#include "functions/function.h"

namespace headrace {

// The built-in functions, by lower-case name. Operators go by the names that Spark Connect sends:
// "+", "==", "<=>", "not", "negative", "isnull", "in", "like" and so on. Not here, because they decide
// which arguments to compute, are and, or, if, when and coalesce.

enum class FunctionKind { kUnknown, kScalar, kAggregate };

FunctionKind function_kind(std::string_view name);
std::vector<std::string> function_names();

// These throw Spark's analysis errors for a wrong number or type of arguments.
BoundScalar bind_scalar(std::string_view name, std::span<const Argument> arguments, const Settings& settings);
BoundAggregate bind_aggregate(std::string_view name, std::span<const Argument> arguments,
                              const Settings& settings);

// The name that Spark gives a call's column, such as "(a + 1)" or "substring(s, 2, 2147483647)",
// from the names of its arguments.
std::string call_name(std::string_view name, std::span<const std::string> arguments);

}  // namespace headrace
