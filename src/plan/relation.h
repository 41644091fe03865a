#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "types/batch.h"

namespace headrace {

// Rows that a plan can scan: a Table, or a StreamTable (streaming/source.h). Thread-safe.
class Relation {
 public:
  virtual ~Relation() = default;
  virtual const Schema& schema() const = 0;
  virtual std::string description() const = 0;
  virtual bool is_streaming() const = 0;
  // How many of the schema's last columns, such as _metadata, appear only when they are named.
  virtual size_t hidden_columns() const { return 0; }
};

struct ScanRequest {
  std::vector<size_t> columns;  // positions in the schema, rising; none if only rows are counted
};

// Gives about kBatchRows rows at a time, of the requested columns, then nothing.
using BatchReader = std::move_only_function<std::optional<Batch>()>;

// A unit of parallel reading, such as a row group. It does its I/O when it is called, on any thread.
using Split = std::function<BatchReader()>;

class Table : public Relation {
 public:
  bool is_streaming() const final { return false; }
  // The rows as they are now, in order.
  virtual std::vector<Split> splits(const ScanRequest& request) const = 0;
};

// A table of rows that are already in memory.
std::shared_ptr<const Table> make_local_table(Schema schema, std::vector<Batch> batches);

// The numbers from `start` towards `end`, which is left out, in the column "id".
std::shared_ptr<const Table> make_range_table(int64_t start, int64_t end, int64_t step);

}  // namespace headrace
