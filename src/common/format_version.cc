#include "common/format_version.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/text.h"

namespace headrace {

void check_format_version(int64_t found, int64_t known, std::string_view path) {
  if (found == known) return;
  throw Error(ErrorKind::kSpark, "HEADRACE_UNKNOWN_FORMAT",
              fmt::format("The file {} has format version {}, and this release reads version {}.", path,
                          found, known));
}

std::string_view log_entry_body(std::string_view entry, std::string_view path) {
  const std::string_view line = entry.substr(0, entry.find('\n'));
  if (trim(line) == kLogVersionLine) return entry.substr(line.size());
  if (const auto version = line.starts_with('v') ? parse_integer(line.substr(1)) : std::nullopt)
    check_format_version(*version, 1, path);
  throw damaged_file(path, "it does not begin with the line v1.");
}

}  // namespace headrace
