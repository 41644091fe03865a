#include "connectors/memory_sink.h"

#include <mutex>

#include "connectors/collecting_writer.h"
#include "plan/versioned_table.h"

namespace headrace {
namespace {

class MemoryTable final : public VersionedTable {
 public:
  explicit MemoryTable(Schema schema) : schema_(std::move(schema)) {}

  const Schema& schema() const override { return schema_; }
  std::string description() const override { return "MemoryPlan"; }

  std::vector<Split> splits(const ScanRequest& request) const override {
    const std::scoped_lock lock(mutex_);
    return make_local_table(schema_, rows_)->splits(request);
  }

  int64_t version() const override {
    const std::scoped_lock lock(mutex_);
    return latest_ ? latest_->value : -1;
  }

  void publish(BatchId batch, std::vector<Batch> rows, bool replaces) {
    const std::scoped_lock lock(mutex_);
    if (latest_ >= batch) return;
    latest_ = batch;
    if (replaces) rows_.clear();
    std::ranges::move(rows, std::back_inserter(rows_));
  }

 private:
  Schema schema_;
  mutable std::mutex mutex_;
  std::vector<Batch> rows_;        // guarded by mutex_
  std::optional<BatchId> latest_;  // guarded by mutex_
};

class MemoryTableSink final : public Sink {
 public:
  MemoryTableSink(std::shared_ptr<MemoryTable> table, OutputMode mode)
      : table_(std::move(table)), mode_(mode) {}

  std::string description() const override { return "MemorySink"; }

  std::unique_ptr<Writer> begin(BatchId batch) override {
    return std::make_unique<CollectingWriter>([this, batch](std::vector<Batch> rows) {
      table_->publish(batch, std::move(rows), mode_ == OutputMode::kComplete);
    });
  }

 private:
  std::shared_ptr<MemoryTable> table_;
  OutputMode mode_;
};

}  // namespace

MemorySink make_memory_sink(const Schema& schema, OutputMode mode) {
  const auto table = std::make_shared<MemoryTable>(schema);
  return {table,
          [table, mode](const SinkContext&) { return std::make_unique<MemoryTableSink>(table, mode); }};
}

}  // namespace headrace
