#include "optimizer/inlining.h"

#include <algorithm>

namespace headrace::rules {
namespace {

constexpr size_t kMostNodes = 400;

size_t node_count(const Expr& expression) {
  size_t count = 1;
  for (const ExprPtr& child : expression.children) {
    count += node_count(*child);
  }
  return count;
}

}  // namespace

ExprPtr inline_columns(const ExprPtr& expression, const Attributes& columns,
                       std::span<const ExprPtr> definitions) {
  const std::span defined(columns.data(), definitions.size());
  bool is_possible = true;
  size_t added_nodes = 0;
  ExprPtr inlined = substitute(expression, [&](const ExprPtr& part) -> ExprPtr {
    const auto* column = part->as<expr::Column>();
    if (column == nullptr) {
      return nullptr;
    }
    const auto found = std::ranges::find(defined, column->id, &Attribute::id);
    if (found == defined.end()) {
      is_possible = false;
      return part;
    }
    const ExprPtr& definition = definitions[found - defined.begin()];
    is_possible = is_possible && is_deterministic(*definition);
    added_nodes += node_count(*definition) - 1;
    return definition;
  });
  const bool is_small = added_nodes == 0 || node_count(*expression) + added_nodes <= kMostNodes;
  return is_possible && is_small ? inlined : nullptr;
}

}  // namespace headrace::rules
