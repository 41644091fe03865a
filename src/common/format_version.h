#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

// Refuses a stored file of another version by name, so that a later release's is not taken for damaged.
void check_format_version(int64_t found, int64_t known, std::string_view path);

// The first line of an entry in one of Spark's streaming logs.
inline constexpr std::string_view kLogVersionLine = "v1";

// What follows that line, from its newline on. Throws if the entry begins otherwise.
std::string_view log_entry_body(std::string_view entry, std::string_view path);

}  // namespace headrace
