#include "plan/query.h"

namespace headrace {

QueryPtr make_query(Query::Node node, std::vector<QueryPtr> children, std::optional<int64_t> plan_id) {
  return std::make_shared<const Query>(std::move(node), std::move(children), plan_id);
}

}  // namespace headrace
