#pragma once

#include <functional>
#include <span>
#include <vector>

#include "plan/join.h"
#include "state/record.h"
#include "streaming/query_layout.h"

namespace headrace {

// Turns an operator's stored records into the rows that Spark's state reader would show for it.
struct StateDecoder {
  struct Rows {
    std::vector<ArrayPtr> key;
    std::vector<ArrayPtr> value;
    std::vector<Slot> slots;
  };
  // The records of each of `tables`, for some range of slots.
  using Records = std::span<const std::vector<Record>>;

  Schema key;
  Schema value;
  std::vector<TableId> tables;
  // Whether each record is one row, so that a changelog's records can be shown as changes.
  // A deletion then decodes as a row whose value is to be ignored.
  bool is_record_a_row = true;
  std::function<Rows(Records)> decode;
};

// `side` chooses a join's rows, and is otherwise ignored.
StateDecoder make_state_decoder(const QueryLayout& layout, size_t operator_id, JoinSide side);

bool is_join(const OperatorLayout& layout);

}  // namespace headrace
