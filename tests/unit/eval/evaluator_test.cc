#include "eval/evaluator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/error.h"
#include "functions/registry.h"
#include "support/functions/samples.h"

namespace headrace {
namespace {

using enum TypeId;
using testing::ElementsAre;

ExprPtr call(const std::string& name, std::vector<ExprPtr> operands) {
  std::vector<Argument> arguments;
  arguments.reserve(operands.size());
  for (const ExprPtr& operand : operands) arguments.push_back({operand->type});
  const auto function = std::make_shared<const BoundScalar>(bind_scalar(name, arguments, {}));
  return make_expr(expr::Call{name, function}, std::move(operands), function->result);
}

ExprPtr number(const std::string& text) {
  return make_expr(expr::Literal{json_column(kLong, {text})}, {}, kLong);
}

class EvaluatorTest : public testing::Test {
 protected:
  std::vector<std::string> evaluate(const ExprPtr& expression) const {
    return shown(Evaluator({&expression, 1}, input_).evaluate(rows_, {}).columns[0], expression->type);
  }

  // Passes its argument on, and notes how many rows each call had.
  ExprPtr spy(const ExprPtr& operand, bool can_fail) {
    const auto kernel = [this](std::span<const Vector> arguments, int64_t rows, const EvalContext&) {
      calls_.push_back(rows);
      return arguments[0].expand(rows);
    };
    const BoundScalar function{
        .parameters = {operand->type}, .result = operand->type, .kernel = kernel, .can_fail = can_fail};
    return make_expr(expr::Call{"spy", std::make_shared<const BoundScalar>(function)}, {operand},
                     operand->type);
  }

  ExprPtr x() const { return column_of(input_[0]); }
  ExprPtr is_zero() const { return call("==", {x(), number("0")}); }
  ExprPtr quotient() const { return call("div", {number("12"), x()}); }

  Attributes input_{{ColumnId{7}, {"x", kLong}}};
  Batch rows_{{json_column(kLong, {"9", "4", "0", "null", "-6"})->Slice(1)}, 4};
  std::vector<int64_t> calls_;
};

TEST_F(EvaluatorTest, GuardsKeepRowsFromWhatWouldFail) {
  const ExprPtr is_positive = call(">", {quotient(), number("0")});
  EXPECT_THROW(evaluate(is_positive), Error);
  EXPECT_THAT(evaluate(make_expr(expr::Or{}, {is_zero(), is_positive}, kBoolean)),
              ElementsAre("true", "true", "NULL", "false"));
  EXPECT_THAT(evaluate(make_expr(expr::And{}, {call("not", {is_zero()}), is_positive}, kBoolean)),
              ElementsAre("true", "false", "NULL", "false"));
  EXPECT_THAT(evaluate(make_expr(expr::Case{}, {is_zero(), number("1"), quotient()}, kLong)),
              ElementsAre("3", "1", "NULL", "-2"));
  EXPECT_THAT(evaluate(make_expr(expr::Coalesce{}, {x(), quotient(), number("1")}, kLong)),
              ElementsAre("4", "0", "1", "-6"));
}

TEST_F(EvaluatorTest, SelectsRowsOnlyForWhatCanFail) {
  for (const bool can_fail : {true, false})
    evaluate(make_expr(expr::Case{}, {is_zero(), spy(x(), can_fail), x()}, kLong));
  EXPECT_THAT(calls_, ElementsAre(1, 4));
}

TEST_F(EvaluatorTest, ComputesEqualSubexpressionsOnceAndConstantsForOneRow) {
  const auto part = [&] { return spy(call("+", {x(), spy(number("1"), true)}), true); };
  const ExprPtr doubled = make_expr(expr::Case{}, {is_zero(), part(), number("0")}, kLong);
  EXPECT_THAT(evaluate(call("+", {part(), doubled})), ElementsAre("5", "2", "NULL", "-5"));
  EXPECT_THAT(calls_, ElementsAre(1, 4));
}

TEST_F(EvaluatorTest, ComputesNothingForNoRows) {
  const ExprPtr failing = call("div", {number("1"), number("0")});
  EXPECT_EQ(Evaluator({&failing, 1}, input_).evaluate(slice(rows_, 0, 0), {}).columns[0]->length(), 0);
}

TEST_F(EvaluatorTest, RandomValuesDependOnTheRowsPlaceAndNotOnBatching) {
  const std::vector calls{call("uuid", {}), call("uuid", {})};
  const Evaluator evaluator(calls, input_);
  const Batch whole = evaluator.evaluate(rows_, {.seed = 5});
  const Batch tail = evaluator.evaluate(slice(rows_, 3, 1), {.seed = 5, .first_row = 3});
  EXPECT_EQ(shown(whole.columns[0], kString)[3], shown(tail.columns[0], kString)[0]);
  EXPECT_NE(shown(whole.columns[0], kString), shown(whole.columns[1], kString));
  EXPECT_NE(shown(whole.columns[0], kString),
            shown(evaluator.evaluate(rows_, {.seed = 6}).columns[0], kString));
}

}  // namespace
}  // namespace headrace
