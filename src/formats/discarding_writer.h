#pragma once

#include "exec/writer.h"

namespace headrace {

// For rows that are not wanted, or have been written before.
class DiscardingWriter final : public Writer {
 public:
  void write(const Batch& /*batch*/, const Lane& /*lane*/) override {}
  void commit() override {}
};

}  // namespace headrace
