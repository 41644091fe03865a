#include "common/log.h"

#include <array>
#include <utility>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace headrace {
namespace {

spdlog::level::level_enum to_spdlog(LogLevel level) {
  using enum spdlog::level::level_enum;
  return std::array{debug, info, warn, err, off}.at(std::to_underlying(level));
}

spdlog::logger& logger() {
  static const std::shared_ptr<spdlog::logger> instance = [] {
    auto made = spdlog::stderr_logger_mt("headrace");
    made->set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    return made;
  }();
  return *instance;
}

}  // namespace

void set_log_level(LogLevel level) { logger().set_level(to_spdlog(level)); }

void log(LogLevel level, std::string_view message) { logger().log(to_spdlog(level), message); }

}  // namespace headrace
