#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plan/expr.h"

namespace headrace {

struct Program;

// Analyzed expressions, compiled once against the columns of their input. Threads may share it.
class Evaluator {
 public:
  Evaluator(std::span<const ExprPtr> expressions, const Attributes& input);

  // One column of input.rows values for each expression.
  Batch evaluate(const Batch& input, const EvalContext& context) const;

 private:
  std::shared_ptr<const Program> program_;
};

// Whether it reads no column and calls only immutable functions.
bool is_foldable(const Expr& expression);

// The one value of a foldable expression.
ArrayPtr fold(const ExprPtr& expression);

}  // namespace headrace
