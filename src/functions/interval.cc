#include "functions/interval.h"

#include <array>
#include <utility>

#include "common/text.h"
#include "functions/datetime.h"
#include "functions/decimal.h"
#include "functions/number_text.h"
#include "functions/scanner.h"

namespace headrace {
namespace {

using enum IntervalField;

struct Unit {
  std::string_view name;
  IntervalField field;
  int64_t size;  // in months, days or microseconds, whichever part of a CalendarInterval its field adds to
};

constexpr Unit kUnits[] = {
    {"year", kYear, 12},
    {"month", kMonth, 1},
    {"week", kDay, 7},
    {"day", kDay, 1},
    {"hour", kHour, kMicrosPerHour},
    {"minute", kMinute, kMicrosPerMinute},
    {"second", kSecond, kMicrosPerSecond},
    {"millisecond", kSecond, 1000},
    {"microsecond", kSecond, 1},
};

const Unit* find_unit(std::string_view name) {
  if (name.ends_with('s') || name.ends_with('S')) name.remove_suffix(1);
  for (const Unit& unit : kUnits) {
    if (equals_ignoring_case(unit.name, name)) return &unit;
  }
  return nullptr;
}

std::string_view next_word(Scanner& in) {
  in.rest = trim_blanks(in.rest);
  const std::string_view word = in.rest.substr(0, in.rest.find_first_of(" \t\r\n"));
  in.rest = trim_blanks(in.rest.substr(word.size()));
  return word;
}

bool skip_keyword(Scanner& in) {
  Scanner ahead = in;
  if (!equals_ignoring_case(next_word(ahead), "interval")) return false;
  in = ahead;
  return true;
}

// What comes before a field that is not the first.
char separator_before(IntervalField field) {
  if (field == kMonth) return '-';
  return field == kHour ? ' ' : ':';
}

IntervalField next_field(IntervalField field) {
  return static_cast<IntervalField>(std::to_underlying(field) + 1);
}

// "DAY TO MINUTE".
std::string qualifier(const DataType& type) {
  return type.sql().substr(std::string_view("INTERVAL ").size());
}

std::optional<Int128> scan_fields(Scanner in, const DataType& type) {
  const int sign = in.sign();
  const auto leading = in.number(1, 18);
  if (!leading) return std::nullopt;
  Int128 total = Int128{*leading} * interval_unit(type.start_field());
  for (IntervalField field = type.start_field(); field != type.end_field();) {
    const int64_t limit = interval_unit(field);
    field = next_field(field);
    const auto count = in.skip(separator_before(field)) ? in.number(1, 2) : std::nullopt;
    if (!count || *count * interval_unit(field) >= limit) return std::nullopt;
    total += *count * interval_unit(field);
  }
  if (type.end_field() == kSecond && in.skip('.')) total += in.fraction(9);
  return in.at_end() ? std::optional(sign * total) : std::nullopt;
}

}  // namespace

std::optional<CalendarInterval> parse_interval(std::string_view text) {
  Scanner in{trim_blanks(text)};
  skip_keyword(in);
  if (in.at_end()) return std::nullopt;
  Int128 months = 0;
  Int128 days = 0;
  Int128 micros = 0;
  while (!in.at_end()) {
    const int sign = in.sign();
    Scanner number{next_word(in)};
    const Unit* unit = find_unit(next_word(in));
    const auto whole = number.number(number.rest.size() > 1 && number.rest[0] == '.' ? 0 : 1, 18);
    if (!whole || !unit) return std::nullopt;
    Int128 amount = Int128{*whole} * unit->size;
    if (unit->size == kMicrosPerSecond && number.skip('.')) amount += number.fraction(9);
    if (!number.at_end()) return std::nullopt;
    Int128& part = unit->field <= kMonth ? months : (unit->field == kDay ? days : micros);
    part += sign * amount;
  }
  const CalendarInterval interval{static_cast<int32_t>(months), static_cast<int32_t>(days),
                                  static_cast<int64_t>(micros)};
  if (interval.months != months || interval.days != days || interval.micros != micros) return std::nullopt;
  return interval;
}

std::optional<IntervalField> interval_field(std::string_view unit) {
  const Unit* found = find_unit(unit);
  return found ? std::optional(found->field) : std::nullopt;
}

int64_t interval_unit(IntervalField field) {
  static constexpr std::array<int64_t, 6> kSizes{
      12, 1, kMicrosPerDay, kMicrosPerHour, kMicrosPerMinute, kMicrosPerSecond};
  return kSizes[std::to_underlying(field)];
}

std::optional<int64_t> parse_ansi_interval(std::string_view text, const DataType& type) {
  Scanner in{trim_blanks(text)};
  int sign = 1;
  if (skip_keyword(in)) {
    sign = in.sign();
    const size_t quote = in.skip('\'') ? in.rest.find('\'') : std::string_view::npos;
    if (quote == std::string_view::npos) return std::nullopt;
    if (!equals_ignoring_case(trim_blanks(in.rest.substr(quote + 1)), qualifier(type))) return std::nullopt;
    in.rest = in.rest.substr(0, quote);
  }
  const auto fields = scan_fields(in, type);
  if (!fields) return std::nullopt;
  const Int128 value = sign * *fields;
  const Int128 kept =
      type.is(TypeId::kYearMonthInterval) ? static_cast<int32_t>(value) : static_cast<int64_t>(value);
  return kept == value ? std::optional<int64_t>(value) : std::nullopt;
}

void append_ansi_interval(std::string& out, int64_t value, const DataType& type) {
  out += value < 0 ? "INTERVAL '-" : "INTERVAL '";
  uint64_t rest = value < 0 ? -static_cast<uint64_t>(value) : value;
  for (IntervalField field = type.start_field();; field = next_field(field)) {
    if (field != type.start_field()) out += separator_before(field);
    append_integer(out, static_cast<int64_t>(rest / interval_unit(field)), field > kDay ? 2 : 1);
    rest %= interval_unit(field);
    if (field == type.end_field()) break;
  }
  if (type.end_field() == kSecond) append_fraction(out, static_cast<int64_t>(rest));
  out.append("' ").append(qualifier(type));
}

void append_interval(std::string& out, CalendarInterval interval) {
  const size_t start = out.size();
  const auto part = [&](int64_t count, std::string_view unit) {
    if (count == 0) return;
    append_integer(out, count);
    out.append(" ").append(unit).append(" ");
  };
  part(interval.months / 12, "years");
  part(interval.months % 12, "months");
  part(interval.days, "days");
  part(interval.micros / kMicrosPerHour, "hours");
  part(interval.micros / kMicrosPerMinute % 60, "minutes");
  const int64_t micros = interval.micros % kMicrosPerMinute;
  if (micros == 0 && out.size() > start) {
    out.pop_back();
    return;
  }
  if (micros < 0) out += '-';
  append_integer(out, std::abs(micros) / kMicrosPerSecond);
  append_fraction(out, std::abs(micros) % kMicrosPerSecond);
  out += " seconds";
}

}  // namespace headrace
