#include "plan/time_bounds.h"

#include <algorithm>

#include <arrow/array.h>

namespace headrace {
namespace {

bool is_event_time(const Expr& expression, const Plan& side) {
  const auto* column = expression.as<expr::Column>();
  return column && std::ranges::any_of(side.output, [&](const Attribute& attribute) {
           return attribute.id == column->id && attribute.watermark_delay;
         });
}

// A sum of columns and a constant, in microseconds.
struct LinearSum {
  std::vector<const Expr*> added;
  std::vector<const Expr*> subtracted;
  __int128 constant = 0;
};

// Nothing for an interval in months, whose length varies.
std::optional<__int128> micros_of(const Expr& literal) {
  static constexpr __int128 kMicrosPerDay = Micros(std::chrono::days(1)).count();
  const arrow::Array& value = *literal.as<expr::Literal>()->value;
  if (value.IsValid(0) && literal.type.is(TypeId::kDayTimeInterval)) {
    return static_cast<const arrow::DurationArray&>(value).Value(0);
  }
  if (value.IsValid(0) && literal.type.is(TypeId::kCalendarInterval)) {
    const auto [months, days, nanoseconds] =
        static_cast<const arrow::MonthDayNanoIntervalArray&>(value).Value(0);
    return months == 0 ? std::optional((days * kMicrosPerDay) + (nanoseconds / 1000)) : std::nullopt;
  }
  return std::nullopt;
}

// Adds or subtracts an expression. Returns false if it is not a sum of times and intervals.
bool accumulate(const Expr& expression, bool adds, LinearSum& sum) {
  if (expression.as<expr::Column>()) {
    (adds ? sum.added : sum.subtracted).push_back(&expression);
    return true;
  }
  if (expression.as<expr::Literal>()) {
    const std::optional<__int128> micros = micros_of(expression);
    sum.constant += adds ? micros.value_or(0) : -micros.value_or(0);
    return micros.has_value();
  }
  const auto* call = expression.as<expr::Call>();
  const std::vector<ExprPtr>& operands = expression.children;
  if (call == nullptr) {
    return false;
  }
  if ((call->name == "+" || call->name == "-") && operands.size() == 2) {
    return accumulate(*operands[0], adds, sum) && accumulate(*operands[1], adds == (call->name == "+"), sum);
  }
  if (call->name == "negative") {
    return accumulate(*operands[0], !adds, sum);
  }
  return call->name == "cast" && operands[0]->type.id() == expression.type.id() &&
         accumulate(*operands[0], adds, sum);
}

// The bound that one comparison puts on `own`, if it has the form: other's event time + constant < own's
// time.
std::optional<Millis> offset_from(const Expr& comparison, const Plan& own, const Plan& other) {
  const auto* call = comparison.as<expr::Call>();
  const std::string_view name = call ? std::string_view(call->name) : "";
  if (name != "<" && name != "<=" && name != ">" && name != ">=") {
    return std::nullopt;
  }
  const bool is_less = name[0] == '<';
  LinearSum sum;  // the comparison says that it is below zero
  if (!accumulate(*comparison.children[0], is_less, sum) ||
      !accumulate(*comparison.children[1], !is_less, sum) || sum.added.size() != 1 ||
      sum.subtracted.size() != 1 || !is_event_time(*sum.added[0], other) ||
      !reads_only(*sum.subtracted[0], own.output)) {
    return std::nullopt;
  }
  const auto micros = static_cast<int64_t>(sum.constant);
  if (micros != sum.constant) {
    return std::nullopt;
  }
  return std::chrono::floor<Millis>(Micros(micros)) - Millis(name.ends_with('=') ? 1 : 0);
}

}  // namespace

std::optional<size_t> event_time_equality(const Plan& join) {
  const auto& equalities = join.as<plan::Join>()->equalities;
  const auto found = std::ranges::find_if(equalities, [&](const plan::Join::Equality& equality) {
    return is_event_time(*equality.left, *join.children[0]) ||
           is_event_time(*equality.right, *join.children[1]);
  });
  return found == equalities.end() ? std::nullopt : std::optional<size_t>(found - equalities.begin());
}

std::optional<Millis> eviction_offset(const Plan& join, JoinSide side) {
  const Plan& own = *join.children[side == JoinSide::kLeft ? 0 : 1];
  const Plan& other = *join.children[side == JoinSide::kLeft ? 1 : 0];
  std::optional<Millis> lowest;
  for (const ExprPtr& condition : conjuncts(join.as<plan::Join>()->condition)) {
    if (const std::optional<Millis> offset = offset_from(*condition, own, other)) {
      lowest = std::min(*offset, lowest.value_or(*offset));
    }
  }
  return lowest;
}

}  // namespace headrace
