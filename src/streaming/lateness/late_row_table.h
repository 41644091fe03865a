#pragma once

#include <memory>

#include "streaming/sink.h"

namespace headrace {

inline constexpr std::string_view kLateRowsOption = "headrace.lateRows";

// Where a query's late rows go. A batch's are committed before its result, and a batch that runs again drops
// the same rows, so they are written once if the sink promises that.
class LateRowTable {
 public:
  // The query's id and the batch's, then late_row_schema().
  static Schema schema();

  // `sink` takes rows of schema().
  LateRowTable(std::unique_ptr<Sink> sink, std::string query_id)
      : sink_(std::move(sink)), query_id_(std::move(query_id)) {}

  // The writer takes rows of late_row_schema(). After a run's first batch, which may have to create the
  // table, one without late rows commits nothing.
  std::unique_ptr<Writer> begin(BatchId batch);

 private:
  std::unique_ptr<Sink> sink_;
  std::string query_id_;
  bool has_begun_ = false;
};

}  // namespace headrace
