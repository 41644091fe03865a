#pragma once

#include "common/options.h"
#include "common/settings.h"
#include "streaming/sink.h"

namespace headrace {

// Shows each batch on the server's standard output. Reads the options numRows and truncate.
SinkFactory open_console_sink(const Schema& schema, const Options& options, const Settings& settings);

}  // namespace headrace
