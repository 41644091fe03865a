#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/options.h"

namespace headrace {

// What Spark's options allow beyond standard JSON.
struct JsonSyntax {
  bool single_quotes = true;
  bool non_numeric_numbers = true;  // NaN, Infinity
  bool comments = false;
  bool unquoted_names = false;
  bool leading_zeros = false;
  bool any_escape = false;
  bool control_characters = false;

  static JsonSyntax from(const Options& options);
};

// A value on a tape. What it contains follows it: an array's elements, or an object's names and values in
// turn.
struct JsonValue {
  enum class Kind : uint8_t { kNull, kBoolean, kInteger, kFraction, kString, kArray, kObject };

  const char* data = nullptr;
  uint32_t length = 0;
  uint32_t extent : 28 = 1;  // the entries that it takes on the tape, with its contents
  Kind kind : 4 = Kind::kNull;

  // A string without its quotes and escapes; anything else as it was written.
  std::string_view text() const { return {data, length}; }
  bool is_number() const { return kind == Kind::kInteger || kind == Kind::kFraction; }
  const JsonValue* next() const { return this + extent; }

  template <class Visit>
  void for_each_element(const Visit& visit) const {
    for (const JsonValue* element = this + 1; element != next(); element = element->next()) visit(*element);
  }
  // Calls visit(name, value), also for a name that is repeated.
  template <class Visit>
  void for_each_member(const Visit& visit) const {
    for (const JsonValue* name = this + 1; name != next(); name = name[1].next())
      visit(name->text(), name[1]);
  }
};

// Parsed JSON documents, flat in one vector, so that many small ones cost no allocation each.
// A strict parser would not do: Spark takes single quotes and NaN by default, and needs numbers as written.
class JsonTape {
 public:
  explicit JsonTape(JsonSyntax syntax = {}) : syntax_(syntax) {}

  // Appends the first value of `text`, which must outlive its use, and gives its position; nothing if it is
  // malformed. As in Spark, whatever follows the value is ignored.
  std::optional<size_t> parse(std::string_view text);
  void reserve(size_t values) { values_.reserve(values); }
  size_t size() const { return values_.size(); }
  void clear();

  // Valid until the tape changes.
  const JsonValue& operator[](size_t position) const { return values_[position]; }

 private:
  class Parser;

  JsonSyntax syntax_;
  std::vector<JsonValue> values_;
  std::deque<std::string> unescaped_;
};

// Whether a text has only white space, and so is no record at all.
bool is_blank_json(std::string_view text);

// In quotes, with escapes.
void append_json_string(std::string& out, std::string_view text);
// Without white space, and with fractions written as doubles, as Spark rewrites a value.
void append_json(std::string& out, const JsonValue& value);

}  // namespace headrace
