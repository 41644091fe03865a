#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/expr.h"

namespace headrace {

// Expressions as a graph in which equal subexpressions are one step.
struct Program {
  struct Step {
    ExprPtr expression;
    std::vector<size_t> operands;  // steps before this one
    size_t column = 0;             // for a column, its position in the input
    bool can_fail = false;         // on a row, in itself or in an operand
  };

  Program(std::span<const ExprPtr> expressions, const Attributes& input);

  std::vector<Step> steps;
  std::vector<size_t> outputs;
  // Tells the random numbers of this program from those of the query's others, the same way in every run.
  uint64_t salt = 0;
};

}  // namespace headrace
