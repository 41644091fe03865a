#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/join_parts.h"
#include "streaming/operators/join_buffer.h"

namespace headrace {

// What the plan of a stream-stream join says about one of its sides.
class JoinInput {
 public:
  // A batch of this side's rows, ready to probe and to be kept.
  struct Prepared {
    KeyBatch keys;  // of their first chunks
    EncodedRows values;
    std::vector<int64_t> times;      // kNever if null, or if the side has no time
    std::vector<uint32_t> accepted;  // neither late, nor failing the side's own condition
    std::vector<uint32_t> rejected;  // on time, but failing it
    int64_t late = 0;
  };

  JoinInput(const Plan& join, JoinSide side);

  // The part of a join's condition that needs both sides; null if there is none.
  static ExprPtr shared_condition(const Plan& join);

  const KeyLayout& chunk_keys() const { return chunk_keys_; }
  const std::vector<DataType>& key_types() const { return keys_.layout().types; }
  const std::vector<DataType>& column_types() const { return column_types_; }
  // Which of its values a row is kept under: stored rows are of no use under another.
  const std::string& time_name() const { return time_name_; }
  // Its rows go when their time is at or before the watermark plus this, if ever.
  std::optional<Millis> eviction_offset() const { return eviction_offset_; }
  // The times of the other side's rows that a row of this side with this time could match.
  JoinBuffer::TimeRange partner_times(int64_t time) const;

  void prepare(const Batch& batch, const EvalContext& context, int64_t late_cutoff, Prepared& prepared) const;
  // Turns encoded rows, which are consumed, back into columns.
  Batch decode(std::span<std::string_view> rows) const;

 private:
  JoinKeys keys_;
  KeyLayout chunk_keys_;
  std::vector<DataType> column_types_;
  std::optional<size_t> event_time_;
  std::optional<Evaluator> own_condition_;
  std::optional<Evaluator> time_;  // the event-time key if there is one, else the ordering column
  std::string time_name_ = "nothing";
  std::optional<Millis> eviction_offset_;
  std::optional<Micros> partners_from_;
  std::optional<Micros> partners_until_;
};

}  // namespace headrace
