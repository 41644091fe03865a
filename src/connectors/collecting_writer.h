#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "exec/writer.h"

namespace headrace {

// Holds a whole result in memory, and hands it over, in order, on commit.
class CollectingWriter final : public Writer {
 public:
  using Consumer = std::function<void(std::vector<Batch>)>;

  explicit CollectingWriter(Consumer consumer) : consumer_(std::move(consumer)) {}

  void write(const Batch& batch, const Lane& lane) override { batches_.add(batch, lane); }
  void commit() override { consumer_(batches_.take()); }

 private:
  Consumer consumer_;
  OrderedBatches batches_;
};

}  // namespace headrace
