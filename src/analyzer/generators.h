#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/scope.h"

namespace headrace::analysis {

// explode, posexplode and inline, and their _outer forms: functions that give several rows.
bool is_generator(std::string_view function);

// A call of a generator, as it was written.
struct GeneratorCall {
  std::string function;
  std::vector<ExprPtr> arguments;
  std::vector<std::string> names;  // for its columns; empty for the usual ones
};

// Nothing unless `item` is such a call, with or without an alias.
std::optional<GeneratorCall> as_generator_call(const Expr& item);

struct Generated {
  PlanPtr plan;        // the input's columns, and more
  Attributes columns;  // those that the generator gives
};

Generated generate(const GeneratorCall& call, const Terms& arguments, const PlanPtr& input, Context& context);

}  // namespace headrace::analysis
