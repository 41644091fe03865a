#include "sql/grammar.h"

namespace headrace::sql {
namespace {

using Grouping = query::Aggregate::Grouping;
using SetKind = query::SetOperation::Kind;

using KeySet = std::vector<ExprPtr>;
using KeySets = std::vector<KeySet>;

KeySet read_key_set(Cursor& in) {
  if (in.accept("( )")) return {};
  if (!in.accept("(")) return {read_expression(in)};
  KeySet keys = in.list(read_expression);
  in.expect(")");
  return keys;
}

// Each set of `left` joined with each of `right`.
KeySets product(const KeySets& left, const KeySets& right) {
  constexpr size_t kMostSets = 4096;
  if (left.size() * right.size() > kMostSets) throw unsupported("Grouping by more than 4096 sets");
  KeySets sets;
  for (const KeySet& first : left) {
    for (const KeySet& second : right) sets.emplace_back(first).append_range(second);
  }
  return sets;
}

KeySets rollup(const KeySets& parts) {
  KeySets sets(1);
  for (const KeySet& part : parts) sets.insert(sets.begin(), product({sets.front()}, {part}).front());
  return sets;
}

KeySets cube(const KeySets& parts) {
  KeySets sets(1);
  for (const KeySet& part : parts) sets = product(sets, {part, {}});
  return sets;
}

// One item of GROUP BY, as the sets that it stands for.
KeySets read_grouping_item(Cursor& in) {
  const std::string_view kind = in.accept_any({"ROLLUP (", "CUBE (", "GROUPING SETS ("});
  if (kind.empty()) return {{read_expression(in)}};
  const KeySets parts = in.list(read_key_set);
  in.expect(")");
  return kind == "ROLLUP (" ? rollup(parts) : (kind == "CUBE (" ? cube(parts) : parts);
}

void read_group_by(Cursor& in, query::Aggregate& aggregate) {
  if (in.accept("ALL")) {
    aggregate.grouping = Grouping::kAll;
    return;
  }
  KeySets sets(1);
  do {
    if (in.at_any({"ROLLUP (", "CUBE (", "GROUPING SETS"})) aggregate.grouping = Grouping::kSets;
    sets = product(sets, read_grouping_item(in));
  } while (in.accept(","));
  if (aggregate.grouping == Grouping::kSets) {
    aggregate.sets = std::move(sets);
    return;
  }
  aggregate.keys = std::move(sets.front());
  if (in.accept("WITH ROLLUP")) {
    aggregate.grouping = Grouping::kRollup;
  } else if (in.accept("WITH CUBE")) {
    aggregate.grouping = Grouping::kCube;
  } else if (in.at("GROUPING SETS")) {
    aggregate.grouping = Grouping::kSets;
    aggregate.sets = read_grouping_item(in);
  }
}

QueryPtr read_select(Cursor& in) {
  const bool distinct = in.accept_any({"DISTINCT", "ALL"}) == "DISTINCT";
  std::vector<ExprPtr> items = in.list(read_named_expression);
  QueryPtr result = in.accept("FROM") ? read_from(in) : in.query(query::OneRow{});
  if (in.accept("WHERE")) result = in.query(query::Filter{read_expression(in)}, {result});
  if (in.at_any({"GROUP BY", "HAVING"})) {
    query::Aggregate aggregate{.items = std::move(items), .is_sql = true};
    if (in.accept("GROUP BY")) read_group_by(in, aggregate);
    if (in.accept("HAVING")) aggregate.having = read_expression(in);
    result = in.query(std::move(aggregate), {result});
  } else {
    result = in.query(query::Project{std::move(items)}, {result});
  }
  in.refuse({"WINDOW"});
  return distinct ? in.query(query::Distinct{}, {result}) : result;
}

QueryPtr read_simple_query(Cursor& in) {
  if (in.accept("SELECT")) return read_select(in);
  if (in.accept("VALUES")) return read_values(in);
  if (in.accept("TABLE")) return in.query(query::Named{in.qualified_name()});
  if (in.at("FROM")) throw unsupported("A query that begins with FROM");
  if (!in.accept("(")) throw in.syntax_error();
  QueryPtr inner = read_query(in);
  in.expect(")");
  return inner;
}

query::SetOperation read_quantifier(Cursor& in, SetKind kind) {
  return {.kind = kind, .all = in.accept_any({"ALL", "DISTINCT"}) == "ALL"};
}

QueryPtr read_intersections(Cursor& in) {
  QueryPtr left = read_simple_query(in);
  while (in.accept("INTERSECT")) {
    const auto operation = read_quantifier(in, SetKind::kIntersect);
    left = in.query(operation, {left, read_simple_query(in)});
  }
  return left;
}

QueryPtr read_unions(Cursor& in) {
  QueryPtr left = read_intersections(in);
  while (in.at_any({"UNION", "EXCEPT", "MINUS"})) {
    const bool is_union = in.accept_any({"UNION", "EXCEPT", "MINUS"}) == "UNION";
    const auto operation = read_quantifier(in, is_union ? SetKind::kUnion : SetKind::kExcept);
    left = in.query(operation, {left, read_intersections(in)});
  }
  return left;
}

SortKey read_sort_key(Cursor& in) {
  SortKey key{read_expression(in)};
  key.ascending = in.accept_any({"ASC", "DESC"}) != "DESC";
  const std::string_view nulls = in.accept_any({"NULLS FIRST", "NULLS LAST"});
  key.nulls_first = nulls.empty() ? key.ascending : nulls == "NULLS FIRST";
  return key;
}

QueryPtr read_ordered(Cursor& in) {
  QueryPtr result = read_unions(in);
  in.refuse({"ORDER BY ALL", "SORT BY", "CLUSTER BY", "DISTRIBUTE BY"});
  if (in.accept("ORDER BY")) result = in.query(query::Sort{in.list(read_sort_key)}, {result});
  query::Limit limit;
  if (in.accept("LIMIT") && !in.accept("ALL")) limit.count = read_expression(in);
  if (in.accept("OFFSET")) limit.offset = read_expression(in);
  if (in.at("|>")) throw unsupported("SQL's pipe operator");
  return limit.count || limit.offset ? in.query(std::move(limit), {result}) : result;
}

}  // namespace

bool at_query(const Cursor& in, size_t ahead) {
  // These keywords may also name columns, as in (values + 1).
  return in.at_any({"SELECT", "VALUES ("}, ahead) ||
         (in.at("VALUES", ahead) && !in.at(Token::Kind::kSymbol, ahead + 1)) ||
         (in.at("WITH", ahead) && in.at_name(ahead + 1)) || in.at("( SELECT", ahead);
}

QueryPtr read_query(Cursor& in) {
  const Cursor::Descent descent(in);
  in.refuse({"WITH RECURSIVE"});
  if (!in.accept("WITH")) return read_ordered(in);
  query::With with;
  std::vector<QueryPtr> children = in.list([&with](Cursor& definition) {
    query::Alias alias{definition.name()};
    with.names.push_back(alias.name);
    if (definition.at("(") && !at_query(definition, 1)) alias.columns = definition.name_list();
    definition.accept("AS");
    definition.expect("(");
    QueryPtr body = read_query(definition);
    definition.expect(")");
    return alias.columns.empty() ? body : definition.query(std::move(alias), {body});
  });
  children.push_back(read_ordered(in));
  return in.query(std::move(with), std::move(children));
}

}  // namespace headrace::sql
