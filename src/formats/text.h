#pragma once

#include <memory>

#include "common/options.h"
#include "formats/file_format.h"

namespace headrace {

// One string column, with a row for each line, or for each file with the option wholetext.
std::shared_ptr<const FileFormat> make_text_format(const Options& options);

}  // namespace headrace
