#pragma once

#include <string>

#include "formats/file_set_writer.h"

namespace headrace::delta {

// The "stats" of a file's add action. A bound that cannot be stated safely is left out.
std::string statistics_json(const WrittenFile& file);

}  // namespace headrace::delta
