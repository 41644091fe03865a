#pragma once

#include <optional>
#include <string>
#include <vector>

#include "state/state_version.h"
#include "storage/storage.h"
#include "types/keys.h"

namespace headrace {

// A changelog is the one file that holds everything a batch changed, in all operators and partitions.
// Each names the one before it, so a commit need only name the newest.
struct ChangelogHeader {
  std::optional<StateVersion> previous;
  Instant time;
  // Lets a later run adopt this attempt without computing the batch again.
  Instant next_watermark;
  std::vector<TableSummary> tables;
};

// The records (record.h) of a range of slots. A key appears at most once in a changelog.
struct ChangelogSection {
  Slot first_slot = 0;
  Slot last_slot = 0;
  std::string records;
};

// Returns the file's size. It is durable on return.
int64_t write_changelog(Storage& storage, const std::string& path, const ChangelogHeader& header,
                        const std::vector<ChangelogSection>& sections);

// These throw an Error that names the file if it is missing, cut short or altered.
ChangelogHeader read_changelog_header(Storage& storage, const std::string& path);
std::vector<ChangelogSection> read_changelog_sections(Storage& storage, const std::string& path);

}  // namespace headrace
