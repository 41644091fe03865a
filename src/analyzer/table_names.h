#pragma once

#include <functional>

#include "plan/query.h"

namespace headrace {

// What the name of a view or table stands for. The result may hold further names. Throws if there is none.
using TableLookup = std::function<QueryPtr(const query::Named&)>;

// Replaces every name of a table, a view or a common table expression with its definition. Each name is
// looked up once, so a stream that is named twice is one source.
QueryPtr bind_tables(const QueryPtr& query, const TableLookup& lookup);

}  // namespace headrace
