#include <algorithm>

#include "analyzer/operators.h"
#include "sql/parser.h"

namespace headrace::analysis {
namespace {

// The named columns, or all of them if none is named.
Terms chosen_columns(const std::vector<std::string>& names, const ScopePtr& input, Context& context) {
  Resolver resolver(input, Clause::kJoin, context);
  Terms columns = names.empty() ? resolver.expand({}) : Terms{};
  for (const std::string& name : names) {
    columns.push_back(resolver.resolve(make_expr(expr::Name{parse_column_name(name)})));
  }
  if (resolver.input() != input->plan) {
    throw unsupported("Treating the missing values of a hidden column");
  }
  return columns;
}

bool suits(const DataType& value, const DataType& column) {
  return value.is_numeric() ? column.is_numeric() : value.id() == column.id();
}

// Gives the chosen columns new values. `rewrite` takes the place of a column among them, and may give null.
Scope rewrite_columns(const Terms& chosen, const std::function<ExprPtr(size_t)>& rewrite,
                      const ScopePtr& input, Context& context) {
  std::vector<Item> items;
  for (const Attribute& attribute : input->plan->output) {
    Item& item = items.emplace_back(column_of(attribute));
    const auto found = std::ranges::find_if(
        chosen, [&](const Term& each) { return same_expression(*each.value, *item.term.value); });
    if (ExprPtr value = found == chosen.end() ? nullptr : rewrite(found - chosen.begin())) {
      item.term.value = std::move(value);
    }
  }
  return project(items, input->plan, input, context);
}

ExprPtr nan_as_null(const Term& column, const Settings& settings) {
  if (!column.value->type.is_floating()) {
    return column.value;
  }
  return case_when({call("isnan", {column}, settings), null_literal(column.value->type), column}, settings);
}

ExprPtr count_true(std::span<const ExprPtr> conditions, const Settings& settings) {
  if (conditions.size() <= 1) {
    return conditions.empty() ? int_literal(0) : cast_to(conditions[0], TypeId::kInt, settings);
  }
  const size_t half = conditions.size() / 2;
  return call("+",
              {count_true(conditions.first(half), settings), count_true(conditions.subspan(half), settings)},
              settings);
}

}  // namespace

Scope analyze(const query::FillNa& fill, const ScopePtr& input, Context& context) {
  const bool one_for_all = fill.values.size() == 1;
  if (fill.values.empty() || (!one_for_all && fill.values.size() != fill.columns.size())) {
    throw analysis_error("HEADRACE_INVALID_PLAN", "fillna() needs one value, or as many values as columns.");
  }
  const Settings& settings = context.settings;
  const Terms columns = chosen_columns(fill.columns, input, context);
  const auto filled = [&](size_t i) -> ExprPtr {
    const ExprPtr& value = fill.values[one_for_all ? 0 : i];
    const DataType& type = columns[i].value->type;
    if (one_for_all && !suits(value->type, type)) {
      return nullptr;
    }
    return coalesce({nan_as_null(columns[i], settings), cast_to(value, type, settings)}, settings);
  };
  return rewrite_columns(columns, filled, input, context);
}

Scope analyze(const query::DropNa& drop, const ScopePtr& input, Context& context) {
  const Settings& settings = context.settings;
  std::vector<ExprPtr> present;
  for (const Term& column : chosen_columns(drop.columns, input, context)) {
    present.push_back(call("isnotnull", {nan_as_null(column, settings)}, settings));
  }
  ExprPtr condition = conjunction(present);
  if (drop.min_present || present.empty()) {
    condition =
        call(">=", {count_true(present, settings), int_literal(drop.min_present.value_or(0))}, settings);
  }
  return same_columns(make_plan(plan::Filter{condition}, {input->plan}, input->plan->output), input);
}

Scope analyze(const query::Replace& replace, const ScopePtr& input, Context& context) {
  const Settings& settings = context.settings;
  const Terms columns = chosen_columns(replace.columns, input, context);
  const auto replaced = [&](size_t i) -> ExprPtr {
    const Term& column = columns[i];
    if (replace.values.empty() || !suits(replace.values[0].first->type, column.value->type)) {
      return nullptr;
    }
    Terms branches;
    for (const auto& [old_value, new_value] : replace.values) {
      branches.emplace_back(call("==", {column, old_value}, settings));
      branches.emplace_back(cast_to(new_value, column.value->type, settings));
    }
    branches.push_back(column);
    return case_when(branches, settings);
  };
  return rewrite_columns(columns, replaced, input, context);
}

}  // namespace headrace::analysis
