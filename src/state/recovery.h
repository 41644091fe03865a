#pragma once

#include <vector>

#include "state/cold_tier.h"
#include "state/snapshot.h"
#include "state/state_folder.h"

namespace headrace {

struct Recovered {
  Snapshot snapshot;                  // which the cold tier now holds; empty if there was none
  std::vector<Changelog> changelogs;  // those after it, oldest first
  std::vector<StateVersion> damaged_snapshots;

  std::vector<TableSummary> summaries() const {
    return changelogs.empty() ? snapshot.tables : changelogs.back().header().tables;
  }
};

// Opens in `cold`, which is new, the newest sound snapshot that leads to `head`. It changes nothing in the
// folder. If no snapshot and changelogs can make the version, it throws the first damage that it met.
Recovered recover_files(const StateFolder& folder, StateVersion head, ColdTier& cold);

}  // namespace headrace
