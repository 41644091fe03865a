#include "sql/cursor.h"

#include <algorithm>

#include <fmt/format.h>

#include "common/text.h"
#include "functions/utf8.h"

namespace headrace::sql {
namespace {

using enum Token::Kind;

constexpr int kMaxDepth = 200;
constexpr int kMaxHeight = 1000;
constexpr int64_t kMaxNodes = 2'000'000;

}  // namespace

const Token& Cursor::take() {
  const Token& token = peek();
  if (token.kind != kEnd) ++next_;
  return token;
}

bool Cursor::at(std::string_view phrase, size_t ahead) const {
  const size_t space = phrase.find(' ');
  const Token& token = peek(ahead);
  return (token.kind == kWord || token.kind == kSymbol) &&
         equals_ignoring_case(token.source, phrase.substr(0, space)) &&
         (space == std::string_view::npos || at(phrase.substr(space + 1), ahead + 1));
}

bool Cursor::at_any(Phrases phrases, size_t ahead) const {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return at(phrase, ahead); });
}

bool Cursor::accept(std::string_view phrase) {
  if (!at(phrase)) return false;
  next_ += std::ranges::count(phrase, ' ') + 1;
  return true;
}

std::string_view Cursor::accept_any(Phrases phrases) {
  for (const std::string_view phrase : phrases) {
    if (accept(phrase)) return phrase;
  }
  return {};
}

void Cursor::expect(std::string_view phrase) {
  if (!accept(phrase)) throw syntax_error(fmt::format("missing '{}'", phrase));
}

void Cursor::expect_end() {
  while (at(";")) take();
  if (!at(kEnd)) throw syntax_error();
}

void Cursor::refuse(Phrases phrases) const {
  for (const std::string_view phrase : phrases) {
    if (at(phrase)) throw unsupported(fmt::format("SQL's {}", phrase));
  }
}

std::string Cursor::name() {
  if (!at_name()) throw syntax_error("expected a name");
  return take().value;
}

std::vector<std::string> Cursor::qualified_name() {
  std::vector parts{name()};
  while (accept(".")) parts.push_back(name());
  return parts;
}

std::vector<std::string> Cursor::name_list() {
  expect("(");
  auto names = list([](Cursor& in) { return in.name(); });
  expect(")");
  return names;
}

std::string Cursor::string() {
  if (!at(kString)) throw syntax_error("expected a string");
  std::string value;
  while (at(kString)) value += take().value;
  return value;
}

Error Cursor::syntax_error(std::string_view detail) const {
  const std::string near =
      at(kEnd) ? "end of input" : fmt::format("'{}'", first_characters(peek().source, 40));
  return error_at(peek(), "PARSE_SYNTAX_ERROR",
                  fmt::format("Syntax error at or near {}{}{}.", near, detail.empty() ? "" : ": ", detail));
}

Error Cursor::error_at(const Token& token, std::string condition, std::string_view message) const {
  return parse_error(std::move(condition), message, text_, token.source);
}

Error Cursor::too_complex() const {
  return error_at(peek(), "FAILED_TO_PARSE_TOO_COMPLEX",
                  "The statement nests too deeply. Split it into several.");
}

template <class Tree>
Tree Cursor::measured(Tree tree) {
  Extent extent;
  for (const Tree& child : tree->children) {
    const Extent part = child->children.empty() ? Extent() : extents_.at(child.get());
    extent = {std::max(extent.height, part.height + 1), extent.nodes + part.nodes};
  }
  if (extent.height > kMaxHeight || extent.nodes > kMaxNodes) throw too_complex();
  extents_[tree.get()] = extent;
  return tree;
}

ExprPtr Cursor::expression(Expr::Node node, std::vector<ExprPtr> children) {
  return measured(make_expr(std::move(node), std::move(children)));
}

ExprPtr Cursor::call(std::string_view function, std::vector<ExprPtr> arguments) {
  return expression(expr::Function{std::string(function)}, std::move(arguments));
}

QueryPtr Cursor::query(Query::Node node, std::vector<QueryPtr> children) {
  return measured(make_query(std::move(node), std::move(children)));
}

Cursor::Descent::Descent(Cursor& cursor) : cursor_(cursor) {
  if (cursor.depth_ == kMaxDepth) throw cursor.too_complex();
  ++cursor.depth_;
}

}  // namespace headrace::sql
