#pragma once

#include <memory>

#include "common/options.h"
#include "common/settings.h"
#include "formats/file_format.h"

namespace headrace {

// Columns are matched by position, as in Spark: a header is skipped, and gives names only to an inferred
// schema.
std::shared_ptr<const FileFormat> make_csv_format(const Options& options, const Settings& settings);

FileEncoding make_csv_encoding(const Schema& schema, const Options& options, const Settings& settings);

}  // namespace headrace
