#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// Numbers and booleans as a cast reads and writes them. Readers ignore blanks at either end.

// Removes spaces and control characters from both ends.
std::string_view trim_blanks(std::string_view text);

std::optional<int64_t> parse_long(std::string_view text);
// Also takes "12.9", as 12, which casts do outside ANSI mode.
std::optional<int64_t> parse_long_ignoring_fraction(std::string_view text);
// Java's syntax, and "inf", "infinity" and "nan" in any case.
std::optional<double> parse_double(std::string_view text);
std::optional<float> parse_float(std::string_view text);
// "t", "true", "y", "yes", "1" and their opposites, in any case.
std::optional<bool> parse_truth(std::string_view text);

// Pads with zeros to `width` digits.
void append_integer(std::string& out, int64_t value, int width = 0);
// As Java does: 100.0, 1.0E-7, NaN, -Infinity.
void append_floating(std::string& out, double value);
void append_floating(std::string& out, float value);

void append_hex(std::string& out, std::string_view bytes, std::string_view digits = "0123456789ABCDEF");

}  // namespace headrace
