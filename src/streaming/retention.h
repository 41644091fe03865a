#pragma once

#include <deque>
#include <optional>

#include "common/clock.h"
#include "common/ordinal.h"

namespace headrace {

// Decides which batches a checkpoint keeps: the last `batches`, and those of this run younger than `age`.
class Retention {
 public:
  Retention(int64_t batches, Millis age) : batches_(batches), age_(age) {}

  // Notes a commit. Returns the oldest batch to keep, when enough have become needless to be worth a
  // clean-up.
  std::optional<BatchId> committed(BatchId batch, Instant now);

 private:
  int64_t batches_;
  Millis age_;
  std::deque<Instant> young_;  // when each of the latest batches committed
  BatchId oldest_;
};

}  // namespace headrace
