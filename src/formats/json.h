#pragma once

#include <memory>

#include "common/options.h"
#include "common/settings.h"
#include "formats/file_format.h"

namespace headrace {

// A record a line, or a record a file with the option multiLine. A record is an object or an array of them.
std::shared_ptr<const FileFormat> make_json_format(const Options& options, const Settings& settings);

}  // namespace headrace
