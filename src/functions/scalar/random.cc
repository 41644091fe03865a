// Random values. Each is a hash of the seeds and of the row's place in its input, so a micro-batch that is
// replayed gets the same ones, however its rows are spread over threads. They are not Spark's sequence.

#include <bit>
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "functions/families.h"
#include "functions/function_table.h"

namespace headrace {
namespace {

using enum TypeId;

// The finalizer of SplitMix64.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// 128 random bits for each row.
class RandomBits {
 public:
  RandomBits(uint64_t seed, const EvalContext& context) : first_row_(context.first_row) {
    for (uint64_t half = 0; half < keys_.size(); ++half) {
      keys_[half] = scramble(scramble(scramble(seed) + context.seed) + context.split * 2 + half);
    }
  }

  uint64_t word(int64_t row, int half) const {
    return scramble(keys_[half] + (first_row_ + row + 1) * 0x9E3779B97F4A7C15);
  }
  // At least 0, and below 1.
  double fraction(int64_t row, int half) const {
    return static_cast<double>(word(row, half) >> 11) * 0x1p-53;
  }

 private:
  std::array<uint64_t, 2> keys_{};
  int64_t first_row_;
};

ArrayPtr uniform(const RandomBits& bits, int64_t rows) {
  Writer<double> out(rows);
  for (int64_t row = 0; row < rows; ++row) out.set(row, bits.fraction(row, 0));
  return out.finish(kDouble);
}

// By the Box-Muller transform.
ArrayPtr normal(const RandomBits& bits, int64_t rows) {
  Writer<double> out(rows);
  for (int64_t row = 0; row < rows; ++row) {
    out.set(row, std::sqrt(-2 * std::log1p(-bits.fraction(row, 0))) *
                     std::cos(2 * std::numbers::pi * bits.fraction(row, 1)));
  }
  return out.finish(kDouble);
}

ArrayPtr uuids(const RandomBits& bits, int64_t rows) {
  Writer<std::string_view> out(rows);
  for (int64_t row = 0; row < rows; ++row) {
    const uint64_t high = bits.word(row, 0);
    const uint64_t low = bits.word(row, 1);
    fmt::format_to(std::back_inserter(out.bytes()), "{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32,
                   high >> 16 & 0xFFFF, high & 0xFFF, low >> 50 | 0x8000, low & 0xFFFF'FFFF'FFFF);
    out.end_row(row);
  }
  return out.finish(kString);
}

void register_generator(FunctionTable& table, FunctionTable::Names names, TypeId result,
                        ArrayPtr (*generate)(const RandomBits&, int64_t rows)) {
  table.scalar(names, {0, 1}, [=](const CallSite& call) {
    const int64_t seed = call.size() == 0 || call.type(0).is(kNull) ? 0 : call.constant_long(0);
    return BoundScalar{
        .parameters = call.types(),
        .result = result,
        .nullable = false,
        .kernel = [=](std::span<const Vector>, int64_t rows,
                      const EvalContext& context) { return generate(RandomBits(seed, context), rows); },
        .volatility = Volatility::kPerRow,
        .can_fail = false};
  });
}

}  // namespace

void register_random(FunctionTable& table) {
  register_generator(table, {"rand", "random"}, kDouble, uniform);
  register_generator(table, {"randn"}, kDouble, normal);
  register_generator(table, {"uuid"}, kString, uuids);
}

}  // namespace headrace
