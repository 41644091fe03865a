#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace headrace {

// For logs and metadata, not for rows. Members keep their order, as Spark's files do.
using Json = nlohmann::ordered_json;

// Compact text. Bytes that are not UTF-8 are replaced rather than thrown about.
inline std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace headrace
