#pragma once

#include <string>

#include "common/settings.h"
#include "delta/log.h"

namespace headrace::delta {

// `time` is a user's date or timestamp, in the session's zone unless it names one. The log must be up to
// date.
Version last_version_until(const Log& log, const std::string& time, const Settings& settings);
Version first_version_since(const Log& log, const std::string& time, const Settings& settings);

}  // namespace headrace::delta
