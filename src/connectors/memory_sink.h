#pragma once

#include <memory>

#include "plan/plan.h"
#include "streaming/sink.h"

namespace headrace {

struct MemorySink {
  std::shared_ptr<const Table> table;  // the committed rows; it outlives the query
  SinkFactory sink;
};

MemorySink make_memory_sink(const Schema& schema, OutputMode mode);

}  // namespace headrace
