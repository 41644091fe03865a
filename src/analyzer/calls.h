#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "common/settings.h"
#include "plan/expr.h"

// Builders of analyzed expressions. Each inserts the casts that its operands need, and throws Spark's error
// if their types do not fit.
namespace headrace::analysis {

// An analyzed expression with the texts that Spark derives from it.
struct Term {
  ExprPtr value;
  std::string sql;   // how it reads inside a larger expression or a message
  std::string name;  // the name of its column

  Term() = default;
  Term(ExprPtr expression, std::string text)
      : value(std::move(expression)), sql(text), name(std::move(text)) {}
  // For an expression that the user did not write.
  Term(const ExprPtr& expression);  // NOLINT(google-explicit-constructor)
};

using Terms = std::vector<Term>;

ExprPtr null_literal(const DataType& type);
ExprPtr boolean_literal(bool value);
ExprPtr int_literal(int32_t value);
ExprPtr long_literal(int64_t value);
ExprPtr string_literal(std::string_view value);
ExprPtr interval_literal(Micros value);

// The value of a constant of an integral type, or of a string; nothing for a null or anything else.
std::optional<int64_t> constant_integer(const ExprPtr& expression);
std::optional<std::string> constant_string(const ExprPtr& expression);

std::vector<Argument> arguments_of(const Terms& terms);
// Each term cast to the type of its parameter.
std::vector<ExprPtr> cast_all(const Terms& terms, const std::vector<DataType>& parameters,
                              const Settings& settings);

// The term itself if it has that type already.
ExprPtr cast_to(const Term& term, const DataType& type, const Settings& settings,
                std::optional<CastMode> mode = std::nullopt);
ExprPtr call(std::string_view function, const Terms& arguments, const Settings& settings);
ExprPtr field_of(const ExprPtr& structure, size_t index);
ExprPtr logical_and(const Term& left, const Term& right, const Settings& settings);
ExprPtr logical_or(const Term& left, const Term& right, const Settings& settings);
ExprPtr coalesce(const Terms& values, const Settings& settings);
// Condition, value, condition, value, ..., and perhaps the value otherwise.
ExprPtr case_when(const Terms& branches, const Settings& settings);

// DATATYPE_MISMATCH.<subclass>, about the expression `sql`.
Error type_mismatch(std::string_view subclass, std::string_view sql, std::string_view reason);
// Throws WRONG_NUM_ARGS unless there are between `least` and `most` arguments.
void check_arity(std::string_view function, size_t count, size_t least, size_t most);

}  // namespace headrace::analysis
