#pragma once

#include <string_view>

namespace headrace {

// Messages go to standard error. Thread-safe.
enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };

void set_log_level(LogLevel level);
void log(LogLevel level, std::string_view message);

}  // namespace headrace
