#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plan/statement.h"
#include "sql/cursor.h"

namespace headrace::sql {

// The rules that the parser's files share. Each reads its construct from the cursor, or throws.

// types.cc
DataType read_type(Cursor& in);
// "name [:] type [NOT NULL] [COMMENT 'text']".
Field read_field(Cursor& in);

// literals.cc
// Null, having read nothing, if no literal comes next.
ExprPtr read_literal(Cursor& in);
ExprPtr null_literal();
ExprPtr boolean_literal(bool value);
ExprPtr string_literal(std::string_view value);

// expressions.cc
ExprPtr read_expression(Cursor& in);
// Without comparisons' postfix forms and logical operators: an operand of IN or BETWEEN.
ExprPtr read_value(Cursor& in);
// With an optional alias.
ExprPtr read_named_expression(Cursor& in);
// Whether the next word begins a clause, and so is no name.
bool at_clause(const Cursor& in);

// calls.cc
// From a function's name to the end of its call, with the special syntax that some functions have.
ExprPtr read_call(Cursor& in);

// queries.cc
bool at_query(const Cursor& in, size_t ahead = 0);
QueryPtr read_query(Cursor& in);

// relations.cc
// What follows FROM.
QueryPtr read_from(Cursor& in);
// What follows VALUES.
QueryPtr read_values(Cursor& in);

// statements.cc
Statement read_statement(std::string_view text);

}  // namespace headrace::sql
