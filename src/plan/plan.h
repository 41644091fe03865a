#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plan/expr.h"
#include "plan/relation.h"

namespace headrace {

// The analyzed logical plan. Its expressions can be evaluated, and read only their node's children.
// What clients and the SQL parser build is a Query (query.h); the analyzer turns that into a Plan.

struct Plan;
using PlanPtr = std::shared_ptr<const Plan>;

enum class OutputMode { kAppend, kUpdate, kComplete };
enum class JoinType { kInner, kLeftOuter, kRightOuter, kFullOuter, kLeftSemi, kLeftAnti };

struct SortKey {
  ExprPtr value;
  bool ascending = true;
  bool nulls_first = true;
};

struct AggregateCall {
  std::string name;
  std::shared_ptr<const BoundAggregate> function;
  std::vector<ExprPtr> arguments;
  bool distinct = false;
  ExprPtr filter;  // may be null
};

// A node's output is its child's unless its comment says otherwise.
namespace plan {

// Output: the requested columns. Scans of one streaming relation share one source.
struct Scan {
  std::shared_ptr<const Relation> relation;
  ScanRequest request;
};
// Output: one column for each expression. A column that is merely passed on may keep its id.
struct Project {
  std::vector<ExprPtr> expressions;
};
struct Filter {
  ExprPtr condition;
};
// Output: new columns, matched by position with those of each child, whose types are the same.
struct Union {};
struct Sort {
  std::vector<SortKey> keys;
};
struct Limit {
  std::optional<int64_t> count;
  int64_t offset = 0;
};
// Output: the keys, then the aggregates.
struct Aggregate {
  std::vector<ExprPtr> keys;
  std::vector<AggregateCall> aggregates;
};
// Marks `time` in its output. It drops nothing.
struct Watermark {
  ColumnId time;
  Millis delay{};
};
// Repeats each row for every window that holds its time, and drops rows without a time.
// Output: the child's, then a struct of start and end. An Aggregate right above it aggregates by panes.
struct TimeWindow {
  ExprPtr time;
  Micros length{};
  Micros slide{};
  Micros offset{};
};
// Gives each row the session [time, end), and drops it if that is null or empty.
// Output: the child's, then a struct of start and end. An Aggregate right above it that has this column
// among its keys merges the sessions that touch.
struct SessionWindow {
  ExprPtr time;
  ExprPtr end;
};
// Keeps the first row for each key.
struct Deduplicate {
  std::vector<ColumnId> keys;
  bool within_watermark = false;
};
// Output: the left child's, then the right's unless it is a semi or anti join. The two share no id.
struct Join {
  JoinType type = JoinType::kInner;
  // Pairs that must be equal, of one type each; `null_safe` also lets two nulls match.
  struct Equality {
    ExprPtr left;
    ExprPtr right;
    bool null_safe = false;
  };
  std::vector<Equality> equalities;
  ExprPtr condition;  // the rest of the condition; may be null
};
// Repeats each row for every element of an array or entry of a map.
// Output: the child's, then the position if asked, then the element, or the key and the value.
struct Explode {
  ExprPtr collection;
  bool with_position = false;
  bool outer = false;  // keeps a row that has no elements, with nulls
};
// Gives each row once for each projection, as grouping sets need. Output: one column for each expression.
struct Expand {
  std::vector<std::vector<ExprPtr>> projections;
};

}  // namespace plan

struct Plan {
  using Node = std::variant<plan::Scan, plan::Project, plan::Filter, plan::Union, plan::Sort, plan::Limit,
                            plan::Aggregate, plan::Watermark, plan::TimeWindow, plan::SessionWindow,
                            plan::Deduplicate, plan::Join, plan::Explode, plan::Expand>;

  Node node;
  std::vector<PlanPtr> children;
  Attributes output;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&node);
  }
  const Plan& child() const { return *children.front(); }
};

inline PlanPtr make_plan(Plan::Node node, std::vector<PlanPtr> children, Attributes output) {
  return std::make_shared<const Plan>(std::move(node), std::move(children), std::move(output));
}

// Whether a streaming relation is scanned anywhere in it.
bool is_streaming(const Plan& plan);

// The same node and output over other children.
PlanPtr with_children(const Plan& plan, std::vector<PlanPtr> children);
// The same node with `rewrite` applied to each of its own expressions.
Plan::Node map_expressions(Plan::Node node, const std::function<ExprPtr(const ExprPtr&)>& rewrite);

// One line about this node alone.
std::string describe(const Plan& plan);
// The whole tree, as explain shows it.
std::string to_string(const Plan& plan);

}  // namespace headrace
