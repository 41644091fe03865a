#pragma once

#include <string>
#include <vector>

#include "exec/row_table.h"
#include "plan/plan.h"

namespace headrace {

// The aggregate calls of one operator, with their states side by side in a row. Threads may share it.
class AggregateSet {
 public:
  explicit AggregateSet(const std::vector<AggregateCall>& calls);

  StateShape shape() const { return shape_; }
  // Names the states' layouts, in order.
  std::vector<std::string> state_names() const;
  bool has_distinct() const;

  // What update() needs evaluated: each call's arguments and filter.
  const std::vector<ExprPtr>& inputs() const { return inputs_; }

  // For each DISTINCT call, the pairs of a group's row and arguments that it has counted.
  using SeenValues = std::vector<std::optional<RowTable>>;

  // Adds input row which[i] to rows[i]. `seen` belongs with the table of `rows`.
  void update(std::span<const Row> rows, std::span<const ArrayPtr> inputs, RowIndices which,
              SeenValues* seen = nullptr) const;
  void merge(std::span<const Row> into, std::span<const Row> from) const;
  States states(size_t call, std::span<const Row> rows) const { return members_[call].states(rows); }
  // Appends one column for each call.
  void finish(std::span<const Row> rows, std::vector<ArrayPtr>& columns) const;

 private:
  struct Member {
    AggregateCall call;
    size_t first_input = 0;
    uint32_t fixed_offset = 0;
    uint32_t blob_offset = 0;

    States states(std::span<const Row> rows) const { return {rows, fixed_offset, blob_offset}; }
    const Aggregator& aggregator() const { return *call.function->aggregator; }
  };

  std::vector<Member> members_;
  std::vector<ExprPtr> inputs_;
  StateShape shape_;
};

}  // namespace headrace
