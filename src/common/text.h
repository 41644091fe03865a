#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace {

// Helpers for names and settings. Case is ASCII case.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
bool equals_ignoring_case(std::string_view left, std::string_view right);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

// These take the whole text or give nothing.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<bool> parse_boolean(std::string_view text);
// "512", "64k", "10mb", "4g": powers of 1024.
std::optional<int64_t> parse_byte_size(std::string_view text);

// A random version 4 UUID in its usual text form.
std::string random_uuid();

}  // namespace headrace
