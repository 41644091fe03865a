#pragma once

#include <functional>

#include "exec/join_parts.h"
#include "exec/operator.h"

namespace headrace {

// Holds one side in a hash table and streams the other past it. Without equalities every pair is tried.
// A semi or anti join builds on its right side. When it runs again, it keeps the table unless `is_stale`,
// which is asked before every run, says otherwise.
OperatorPtr make_hash_join(const Plan& plan, JoinSide build_side, std::function<bool()> is_stale);

}  // namespace headrace
