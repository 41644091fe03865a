#include "streaming/operators/stateful_operator.h"

#include <ranges>

#include <arrow/array.h>
#include <fmt/format.h>

#include "exec/windows.h"

namespace headrace {

void StatefulOperator::begin_batch(Cutoffs cutoffs) {
  cutoffs_ = cutoffs;
  rows_updated_ = rows_removed_ = rows_dropped_ = 0;
}

void StatefulOperator::run(Execution& execution, const Emit& emit) {
  const Stopwatch stopwatch;
  update(execution, emit);
  update_time_ = stopwatch.elapsed();
  expire(execution, emit);
  removal_time_ = stopwatch.elapsed() - update_time_;
}

OperatorReport StatefulOperator::report() const {
  int64_t bytes = 0;
  for (const StateTable* table : tables_) bytes += table->bytes();
  return {layout().name, rows_held(), rows_updated_, rows_removed_,
          rows_dropped_, bytes,       update_time_,  removal_time_};
}

void StatefulOperator::for_rows(StateTable& table, Execution& execution, const Select& select,
                                const Visit& visit) {
  const auto visit_shard = [&](size_t shard, Lane& lane) {
    const std::vector<Row> rows = select(table.shard(shard));
    for_each_chunk(std::span(rows), [&](std::span<const Row> part) {
      table.shard(shard).prefetch(part);
      visit(shard, part, lane);
    });
  };
  // A small table makes one split, and so wakes no other thread.
  if (table.rows() > kBatchRows) {
    execution.for_each_split(table.shard_count(), [&](size_t shard, Lane lane) { visit_shard(shard, lane); });
    return;
  }
  execution.for_each_split(1, [&](size_t, Lane lane) {
    for (size_t shard = 0; shard < table.shard_count(); ++shard) visit_shard(shard, lane);
  });
}

void StatefulOperator::for_expired(StateTable& table, int64_t cutoff, Execution& execution,
                                   const Visit& visit) {
  table.begin_eviction(cutoff);
  for_rows(table, execution, [cutoff](StateShard& shard) { return shard.take_expired(cutoff); }, visit);
}

std::optional<size_t> event_time_position(std::span<const Attribute> columns) {
  std::optional<size_t> found;
  for (size_t position = 0; position < columns.size(); ++position) {
    if (!columns[position].watermark_delay) continue;
    if (found && columns[*found].id != columns[position].id) {
      throw analysis_error(
          "_LEGACY_ERROR_TEMP_3077",
          fmt::format("More than one event time column reaches a stateful operator: {} and {}. "
                      "Leave at most one.",
                      columns[*found].field.name, columns[position].field.name));
    }
    found = position;
  }
  return found;
}

size_t drop_late(std::vector<uint32_t>& rows, const arrow::Array& times, int64_t cutoff) {
  const auto micros = micros_of(times);
  return std::erase_if(rows, [&](uint32_t row) { return micros[row] <= cutoff && times.IsValid(row); });
}

std::vector<std::string> layout_names(std::span<const DataType> types) {
  return {std::from_range, types | std::views::transform(layout_name)};
}

}  // namespace headrace
