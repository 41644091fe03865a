#include "delta/row_rules.h"

#include <arrow/api.h>
#include <fmt/format.h>

#include "common/arrow_status.h"
#include "common/untrusted_json.h"
#include "delta/annotations.h"
#include "delta/properties.h"
#include "sql/parser.h"
#include "types/nested_types.h"

namespace headrace::delta {
namespace {

bool restricts_nulls(const Field& field) { return !field.nullable || field.type != field.type.as_nullable(); }

// `excused` is how many of the column's nulls stand for a null struct around it.
void check_not_null(const arrow::Array& column, const Field& field, const std::string& name,
                    int64_t excused) {
  if (!restricts_nulls(field)) return;
  if (!field.nullable && column.null_count() > excused) {
    throw Error(ErrorKind::kRuntime, "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
                fmt::format("NOT NULL constraint violated for column: {}.", name));
  }
  if (field.type.is(TypeId::kStruct)) {
    for (int i = 0; i < column.num_fields(); ++i) {
      const Field& child = field.type.fields()[i];
      check_not_null(*unwrap(static_cast<const arrow::StructArray&>(column).GetFlattenedField(i)), child,
                     name + "." + child.name, column.null_count());
    }
  } else if (field.type.is_nested()) {
    const ArrayPtr items = unwrap(static_cast<const arrow::ListArray&>(column).Flatten());
    const ArrayPtr values =
        field.type.is(TypeId::kMap) ? static_cast<const arrow::StructArray&>(*items).field(1) : items;
    check_not_null(*values, field.type.fields().back(), name + "." + field.type.fields().back().name, 0);
  }
}

// It is JSON inside a string: {"expression":{"expression":"id > 0"}}.
std::string invariant_sql(const std::string& text) {
  try {
    return parse_untrusted_json(text).at("expression").at("expression").get<std::string>();
  } catch (const Json::exception&) {
    throw unsupported(fmt::format("The invariant {}", text));
  }
}

RowExpressions compile(const ExprPtr& rule, const std::string& description, const Schema& table,
                       const Settings& settings) {
  try {
    RowExpressions compiled({rule}, as_nullable(table), settings);
    if (is_deterministic(*compiled.resolved()[0])) return compiled;
  } catch (const Error& error) {
    throw Error(error.kind(), error.condition(),
                fmt::format("The {} does not suit the table's columns: {}", description, error.what()));
  }
  throw analysis_error("DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED",
                       fmt::format("The {} is not deterministic.", description));
}

}  // namespace

std::vector<Check> checks_of(const Metadata& metadata) {
  std::vector<Check> checks;
  for (const auto& [key, sql] : metadata.configuration) {
    if (key.starts_with(kConstraintPrefix))
      checks.push_back({parse_expression(sql),
                        fmt::format("CHECK constraint {} ({})", key.substr(kConstraintPrefix.size()), sql)});
  }
  change_fields(metadata.schema(), [&](const Field& field) {
    if (const auto sql = text_annotation(field, kInvariantKey).transform(invariant_sql))
      checks.push_back({parse_expression(*sql), fmt::format("invariant ({})", *sql)});
  });
  return checks;
}

RowRules::RowRules(const Schema& data, const Metadata& table, const Settings& settings,
                   std::vector<Check> further)
    : table_(table.schema()), settings_(settings), fitter_(data, table_, settings) {
  std::vector<Check> checks = checks_of(table);
  for (const auto& [position, column] : std::views::enumerate(table_)) {
    const std::optional<std::string> sql = text_annotation(column, kGenerationKey);
    if (!sql) continue;
    const ExprPtr value =
        make_expr(expr::Cast{column.type.as_nullable(), CastMode::kAnsi}, {parse_expression(*sql)});
    std::string description = fmt::format("CHECK constraint Generated Column ({} <=> {})", column.name, *sql);
    if (find_field(data, column.name)) {
      checks.push_back({make_expr(expr::Function{"<=>"}, {make_expr(expr::Name{{column.name}}), value}),
                        std::move(description)});
    } else {
      generated_.push_back({static_cast<size_t>(position), compile(value, description, table_, settings)});
    }
  }
  checks.append_range(std::move(further));
  for (const Check& check : checks) {
    const RowExpressions& compiled =
        checks_.emplace_back(check, compile(check.condition, check.description, table_, settings)).second;
    if (!compiled.resolved()[0]->type.is(TypeId::kBoolean))
      throw analysis_error("DELTA_NON_BOOLEAN_CHECK_CONSTRAINT",
                           fmt::format("The {} is not a condition.", check.description));
  }
}

Batch RowRules::admit(const Batch& rows, Instant now) const {
  Batch fitted = fitter_.fit(rows);
  for (const auto& [column, value] : generated_)
    fitted.columns[column] = value.evaluate(fitted, now).columns[0];
  for (const auto& [column, field] : std::views::zip(fitted.columns, table_))
    check_not_null(*column, field, field.name, 0);
  for (size_t i = 0; i < checks_.size(); ++i) {
    const std::vector<uint32_t> passed = true_rows(*checks_[i].second.evaluate(fitted, now).columns[0]);
    if (std::ssize(passed) == fitted.rows) continue;
    size_t failed = 0;
    while (failed < passed.size() && passed[failed] == failed) ++failed;
    throw violation(i, slice(fitted, failed, 1));
  }
  return fitted;
}

Error RowRules::violation(size_t check, const Batch& row) const {
  const auto& [rule, compiled] = checks_[check];
  std::string message = rule.description + " violated by row with values:";
  for (const size_t column : compiled.columns_read(0)) {
    const ArrayPtr text =
        cast(row.columns[column], table_[column].type, TypeId::kString, CastMode::kLegacy, settings_);
    message +=
        fmt::format("\n - {} : {}", table_[column].name,
                    text->IsNull(0) ? "null" : static_cast<const arrow::StringArray&>(*text).GetView(0));
  }
  return {ErrorKind::kRuntime, rule.error, message};
}

}  // namespace headrace::delta
