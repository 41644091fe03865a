#include "analyzer/analyzer.h"

#include "analyzer/nesting.h"
#include "analyzer/operators.h"

namespace headrace {
namespace analysis {
namespace {

bool is_unresolved_on_output(const Error& error) {
  return error.condition().starts_with("UNRESOLVED_COLUMN") ||
         error.condition() == "UNSUPPORTED_EXPR_FOR_OPERATOR";
}

// ORDER BY may reach into the aggregation below it, for a key or an aggregate that is not selected.
Scope analyze_sort(const query::Sort& sort, const Query& child, const ScopePtr& input, Context& context) {
  try {
    return analyze(sort, input, context);
  } catch (const Error& error) {
    const auto* aggregate = child.as<query::Aggregate>();
    if (aggregate == nullptr || !is_unresolved_on_output(error)) {
      throw;
    }
    return analyze_sorted(*aggregate, sort, input->inputs[0], context);
  }
}

// Not inlined, so that the frames of the recursion below stay small.
[[gnu::noinline]] Scope analyze_node(const Query& query, const std::vector<ScopePtr>& inputs,
                                     Context& context) {
  return std::visit(
      [&]<class Node>(const Node& node) -> Scope {
        if constexpr (std::is_same_v<Node, query::Sort>) {
          return analyze_sort(node, *query.children[0], inputs[0], context);
        } else if constexpr (requires { analyze(node, context); }) {
          return analyze(node, context);
        } else if constexpr (requires { analyze(node, inputs[0], context); }) {
          return analyze(node, inputs[0], context);
        } else if constexpr (requires { analyze(node, inputs[0], inputs[1], context); }) {
          return analyze(node, inputs[0], inputs[1], context);
        } else {
          static_assert(std::is_same_v<Node, query::Named> || std::is_same_v<Node, query::With>);
          throw internal_error("a query was analyzed before its tables were bound");
        }
      },
      query.node);
}

ScopePtr analyze_tree(const Query& query, Context& context) {
  const Nesting nesting(context.depth);
  std::vector<ScopePtr> inputs;
  inputs.reserve(query.children.size());
  for (const QueryPtr& child : query.children) {
    inputs.push_back(analyze_tree(*child, context));
  }
  auto scope = std::make_shared<Scope>(analyze_node(query, inputs, context));
  scope->plan_id = query.plan_id;
  return scope;
}

}  // namespace
}  // namespace analysis

PlanPtr analyze(const QueryPtr& query, const Settings& settings) {
  analysis::Context context{.settings = settings};
  return analysis::analyze_tree(*query, context)->plan;
}

}  // namespace headrace
