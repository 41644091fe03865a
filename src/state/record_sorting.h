#pragma once

#include <string>
#include <vector>

#include "state/record.h"

namespace headrace {

// The last record of each key in consecutive changelogs' records, in order of key. They point into `storage`.
std::vector<Record> latest_records(std::vector<std::string> changelogs, SlotRange slots,
                                   std::string& storage);

}  // namespace headrace
