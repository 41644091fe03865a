#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "common/error.h"
#include "types/data_type.h"

namespace headrace {

using Int128 = __int128;

// A decimal number: unscaled / 10^scale.
struct Decimal {
  Int128 unscaled = 0;
  int scale = 0;
};

// The precision and scale that a result must fit.
struct DecimalShape {
  int precision = DataType::kMaxPrecision;
  int scale = 0;

  static DecimalShape of(const DataType& type) { return {type.precision(), type.scale()}; }
};

enum class Rounding { kHalfUp, kHalfEven, kFloor, kCeiling, kDown };

inline constexpr auto kPowersOfTen = [] {
  std::array<Int128, DataType::kMaxPrecision + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

int digit_count(Int128 value);

// value / 10^digits.
Int128 drop_digits(Int128 value, int digits, Rounding rounding);

// These give the unscaled value of the exact result, rounded half up, or nothing if it does not fit.
std::optional<Int128> rescale(Decimal value, DecimalShape to);
std::optional<Int128> add(Decimal left, Decimal right, DecimalShape to);
std::optional<Int128> multiply(Decimal left, Decimal right, DecimalShape to);
// These also give nothing for a zero divisor.
std::optional<Int128> divide(Decimal left, Decimal right, DecimalShape to,
                             Rounding rounding = Rounding::kHalfUp);
std::optional<Int128> remainder(Decimal left, Decimal right, DecimalShape to);

// A number as it is written, such as "-12.50e3", of any length.
class DecimalText {
 public:
  // Takes the whole text, which must outlive the result.
  static std::optional<DecimalText> parse(std::string_view text);

  std::optional<Int128> fit(DecimalShape to) const;
  // The smallest shape that holds it exactly, with its trailing zeros. It may be beyond any type's.
  DecimalShape shape() const;

 private:
  bool negative_ = false;
  std::string_view whole_;
  std::string_view fraction_;
  int exponent_ = 0;
};

// The shortest decimal that reads back as `value`, as in Java's BigDecimal.valueOf. It is finite.
Decimal shortest_decimal(double value);
double to_double(Decimal value);

// Appends it without an exponent.
void append_decimal(std::string& out, Decimal value);

Error decimal_out_of_range(std::string_view value, const DataType& type);

}  // namespace headrace
