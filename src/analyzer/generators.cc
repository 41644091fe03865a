#include "analyzer/generators.h"

#include <fmt/format.h>

#include "common/text.h"

namespace headrace::analysis {
namespace {

constexpr std::string_view kOuter = "_outer";

std::string_view without_outer(std::string_view function) {
  return function.ends_with(kOuter) ? function.substr(0, function.size() - kOuter.size()) : function;
}

Schema exploded_fields(const plan::Explode& explode) {
  const DataType& type = explode.collection->type;
  Schema fields;
  if (explode.with_position) {
    fields.push_back({"pos", TypeId::kInt, false});
  }
  if (type.is(TypeId::kArray)) {
    fields.push_back({"col", type.element().type, type.element().nullable});
  } else {
    fields.push_back({"key", type.key().type, false});
    fields.push_back({"value", type.value().type, type.value().nullable});
  }
  for (Field& field : fields) {
    field.nullable = field.nullable || explode.outer;
  }
  return fields;
}

void rename(Schema& fields, const std::vector<std::string>& names) {
  if (!names.empty() && names.size() != fields.size()) {
    throw analysis_error("UDTF_ALIAS_NUMBER_MISMATCH",
                         fmt::format("The generator gives {} columns, but {} aliases were supplied.",
                                     fields.size(), names.size()));
  }
  for (size_t i = 0; i < names.size(); ++i) {
    fields[i].name = names[i];
  }
}

Generated add_columns(Plan::Node node, Schema fields, const PlanPtr& input, Context& context) {
  Attributes output = input->output;
  Attributes added;
  for (Field& field : fields) {
    added.push_back(output.emplace_back(context.new_attribute(std::move(field))));
  }
  return {make_plan(std::move(node), {input}, std::move(output)), std::move(added)};
}

// Turns the struct in the last column into a column for each field.
Generated spread_struct(const PlanPtr& input, const std::vector<std::string>& names, Context& context) {
  plan::Project project{columns_of(input->output)};
  const ExprPtr structure = project.expressions.back();
  Schema fields = structure->type.fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    fields[i].nullable = project.expressions.emplace_back(field_of(structure, i))->nullable;
  }
  rename(fields, names);
  return add_columns(std::move(project), std::move(fields), input, context);
}

}  // namespace

bool is_generator(std::string_view function) {
  const std::string_view base = without_outer(function);
  return base == "explode" || base == "posexplode" || base == "inline";
}

std::optional<GeneratorCall> as_generator_call(const Expr& item) {
  const auto* alias = item.as<expr::Alias>();
  const Expr& body = alias ? *item.children[0] : item;
  if (body.as<expr::Alias>()) {
    auto call = as_generator_call(body);
    if (call) {
      call->names = alias->names;
    }
    return call;
  }
  const auto* function = body.as<expr::Function>();
  if (function == nullptr || !is_generator(to_lower(function->name))) {
    return std::nullopt;
  }
  return GeneratorCall{to_lower(function->name), body.children,
                       alias ? alias->names : std::vector<std::string>{}};
}

Generated generate(const GeneratorCall& call, const Terms& arguments, const PlanPtr& input,
                   Context& context) {
  check_arity(call.function, arguments.size(), 1, 1);
  const std::string_view base = without_outer(call.function);
  const DataType& type = arguments[0].value->type;
  const bool spreads = base == "inline";
  const bool fits = spreads ? type.is(TypeId::kArray) && type.element().type.is(TypeId::kStruct)
                            : type.is(TypeId::kArray) || type.is(TypeId::kMap);
  if (!fits) {
    throw type_mismatch(
        "UNEXPECTED_INPUT_TYPE", fmt::format("{}({})", call.function, arguments[0].sql),
        fmt::format(R"(The first parameter requires the {} type, however "{}" has the type "{}".)",
                    spreads ? R"("ARRAY<STRUCT>")" : R"(("ARRAY" or "MAP"))", arguments[0].sql, type.sql()));
  }
  const plan::Explode explode{.collection = arguments[0].value,
                              .with_position = base == "posexplode",
                              .outer = call.function.ends_with(kOuter)};
  Schema fields = exploded_fields(explode);
  if (spreads) {
    return spread_struct(add_columns(explode, std::move(fields), input, context).plan, call.names, context);
  }
  rename(fields, call.names);
  return add_columns(explode, std::move(fields), input, context);
}

}  // namespace headrace::analysis
