#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/options.h"
#include "common/settings.h"
#include "functions/json_decoder.h"
#include "plan/relation.h"

namespace headrace {

// A row that was parsed as far as it could be.
struct MalformedRow {
  uint32_t row;
  std::string_view text;
  std::string cause;
};

// What a scan of JSON or CSV does with malformed records, by the options mode and columnNameOfCorruptRecord.
class MalformedRecordPolicy {
 public:
  MalformedRecordPolicy(const Options& options, const Settings& settings);

  const std::string& column_name() const { return column_name_; }

  // The position of the column for corrupt records. Throws if it is not a string.
  std::optional<size_t> find_column(const Schema& schema) const;

  // Drops the malformed rows, which are in order, or throws, or puts their text in a new column at `column`.
  Batch apply(Batch parsed, const std::vector<MalformedRow>& malformed, std::optional<size_t> column,
              std::string_view path) const;

 private:
  ParseMode mode_;
  std::string column_name_;
};

// A request, split into what is parsed and the column for corrupt records.
struct ParseRequest {
  ParseRequest(const Schema& schema, const ScanRequest& request, const MalformedRecordPolicy& policy);

  Schema columns;                        // those to parse
  std::vector<size_t> positions;         // theirs, among the fields of a record
  Schema fields;                         // all that a record has
  std::optional<size_t> corrupt_column;  // in the result
};

}  // namespace headrace
