#pragma once

#include <cstdint>
#include <string_view>

#include <fmt/format.h>

#include "common/error.h"
#include "common/json.h"
#include "streaming/source.h"

namespace headrace {

inline Error foreign_offset(const Offset& offset, std::string_view source) {
  return {
      ErrorKind::kIllegalArgument, "HEADRACE_INVALID_OFFSET",
      fmt::format("The checkpoint's offset {} is not that of a {} source. Has the query's source changed?",
                  offset, source)};
}

// An integer in an offset that is a JSON object.
inline int64_t offset_member(const Offset& offset, std::string_view name, std::string_view source) {
  const Json json = Json::parse(offset, nullptr, false);
  const auto member = json.find(name);
  if (member == json.end() || !member->is_number_integer()) throw foreign_offset(offset, source);
  return member->get<int64_t>();
}

}  // namespace headrace
