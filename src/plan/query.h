#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plan/plan.h"

namespace headrace {

// A query as its author wrote it, with names not yet resolved. Immutable.

struct Query;
using QueryPtr = std::shared_ptr<const Query>;

namespace query {

// A relation that is already open.
struct Scan {
  std::shared_ptr<const Relation> relation;
};
// A view or a table of the catalog.
struct Named {
  std::vector<std::string> parts;
};

}  // namespace query

struct Query {
  using Node = std::variant<query::Scan, query::Named>;

  Node node;
  std::vector<QueryPtr> children;
  std::optional<int64_t> plan_id;  // the DataFrame that it stands for
};

}  // namespace headrace
