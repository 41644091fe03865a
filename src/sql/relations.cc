#include <fmt/format.h>

#include "common/text.h"
#include "sql/grammar.h"

namespace headrace::sql {
namespace {

bool accept_alias(Cursor& in) { return in.accept("AS") || (in.at_name() && !at_clause(in)); }

QueryPtr with_alias(Cursor& in, QueryPtr relation) {
  in.refuse({"TABLESAMPLE", "VERSION AS OF", "TIMESTAMP AS OF", "FOR"});
  if (!accept_alias(in)) return relation;
  query::Alias alias{in.name()};
  if (in.at("(")) alias.columns = in.name_list();
  return in.query(std::move(alias), {std::move(relation)});
}

// WATERMARK column DELAY OF INTERVAL 10 MINUTES
QueryPtr with_watermark(Cursor& in, QueryPtr relation) {
  if (!in.at("DELAY OF", 2) || !in.accept("WATERMARK")) return relation;
  query::Watermark watermark{in.name()};
  in.expect("DELAY OF INTERVAL");
  while (in.at(Token::Kind::kNumber) || in.at(Token::Kind::kString)) {
    const std::string& amount = in.take().value;
    watermark.delay += fmt::format("{} {} ", amount, amount.contains(' ') ? "" : in.name());
  }
  return in.query(std::move(watermark), {std::move(relation)});
}

QueryPtr read_stream(Cursor& in) {
  const bool parenthesized = in.accept("(");
  query::Named table{.parts = in.qualified_name(), .streaming = true};
  if (parenthesized) in.expect(")");
  return in.query(std::move(table));
}

QueryPtr read_table_function(Cursor& in) {
  const Token& start = in.peek();
  const ExprPtr call = read_call(in);
  const auto* function = call->as<expr::Function>();
  if (!function || function->distinct || function->has_filter) {
    throw in.error_at(start, "PARSE_SYNTAX_ERROR", "Syntax error: expected a table function.");
  }
  return in.query(query::TableFunction{function->name, call->children});
}

QueryPtr read_source(Cursor& in) {
  if (in.accept("(")) {
    QueryPtr inner = at_query(in) ? read_query(in) : read_from(in);
    in.expect(")");
    return inner;
  }
  if (in.at("STREAM") && (in.at("(", 1) || in.at_name(1)) && in.accept("STREAM")) return read_stream(in);
  if (in.at_name() && in.at("(", 1)) return read_table_function(in);
  return in.query(query::Named{in.qualified_name()});
}

QueryPtr read_table(Cursor& in) {
  const Cursor::Descent descent(in);
  in.refuse({"LATERAL"});
  if (in.accept("VALUES")) return read_values(in);
  return with_watermark(in, with_alias(in, with_watermark(in, read_source(in))));
}

std::optional<JoinType> read_join_type(Cursor& in) {
  static constexpr std::pair<std::string_view, JoinType> kJoins[] = {
      {"JOIN", JoinType::kInner},
      {"INNER JOIN", JoinType::kInner},
      {"CROSS JOIN", JoinType::kInner},
      {"LEFT JOIN", JoinType::kLeftOuter},
      {"LEFT OUTER JOIN", JoinType::kLeftOuter},
      {"RIGHT JOIN", JoinType::kRightOuter},
      {"RIGHT OUTER JOIN", JoinType::kRightOuter},
      {"FULL JOIN", JoinType::kFullOuter},
      {"FULL OUTER JOIN", JoinType::kFullOuter},
      {"SEMI JOIN", JoinType::kLeftSemi},
      {"LEFT SEMI JOIN", JoinType::kLeftSemi},
      {"ANTI JOIN", JoinType::kLeftAnti},
      {"LEFT ANTI JOIN", JoinType::kLeftAnti},
  };
  for (const auto& [phrase, type] : kJoins) {
    if (in.accept(phrase)) return type;
  }
  return std::nullopt;
}

QueryPtr with_joins(Cursor& in, QueryPtr left) {
  while (true) {
    const bool natural = in.accept("NATURAL");
    const auto type = read_join_type(in);
    if (!type && natural) throw in.syntax_error("missing 'JOIN'");
    if (!type) return left;
    query::Join join{.type = *type, .natural = natural};
    const QueryPtr right = read_table(in);
    if (!natural && in.accept("ON")) {
      join.condition = read_expression(in);
    } else if (!natural && in.accept("USING")) {
      join.using_columns = in.name_list();
    }
    left = in.query(std::move(join), {left, right});
  }
}

ExprPtr read_generator(Cursor& in) {
  if (!in.at_name() || !in.at("(", 1)) throw unsupported("SQL's LATERAL with a subquery");
  return read_call(in);
}

// explode(a) AS t(x)
query::LateralView read_lateral_function(Cursor& in) {
  query::LateralView view{.generator = read_generator(in)};
  if (accept_alias(in)) view.alias = in.name();
  if (in.at("(")) view.columns = in.name_list();
  return view;
}

// OUTER explode(a) t AS x
query::LateralView read_lateral_view(Cursor& in) {
  const bool outer = in.accept("OUTER");
  query::LateralView view{.generator = read_generator(in), .outer = outer};
  if (!in.at("AS")) view.alias = in.name();
  if (accept_alias(in)) view.columns = in.list([](Cursor& names) { return names.name(); });
  return view;
}

std::vector<ExprPtr> read_row(Cursor& in) {
  const ExprPtr row = read_expression(in);
  const auto* function = row->as<expr::Function>();
  return function && function->name == "struct" ? row->children : std::vector{row};
}

}  // namespace

QueryPtr read_from(Cursor& in) {
  QueryPtr from = with_joins(in, read_table(in));
  while (in.accept(",")) {
    from = with_joins(in, in.accept("LATERAL") ? in.query(read_lateral_function(in), {from})
                                               : in.query(query::Join{}, {from, read_table(in)}));
  }
  while (in.accept("LATERAL VIEW")) from = in.query(read_lateral_view(in), {from});
  in.refuse({"PIVOT", "UNPIVOT"});
  return from;
}

QueryPtr read_values(Cursor& in) { return with_alias(in, in.query(query::Values{in.list(read_row)})); }

}  // namespace headrace::sql
