#pragma once

#include <span>

#include "plan/expr.h"

namespace headrace::rules {

// `expression`, with each of the first definitions.size() of `columns` replaced by its definition.
// Null if it reads another column, if that would repeat a random call, or if it would become so large that
// repeated inlining could grow it without bound.
ExprPtr inline_columns(const ExprPtr& expression, const Attributes& columns,
                       std::span<const ExprPtr> definitions);

}  // namespace headrace::rules
