#include "udf/spilling_writer.h"

#include <algorithm>
#include <mutex>
#include <variant>

#include <arrow/api.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "common/arrow_status.h"
#include "common/text.h"
#include "types/arrow_types.h"

namespace headrace {
namespace {

constexpr size_t kPiecesPerSplit = 32;

// Batches as Arrow IPC messages, in a file without a name, which therefore cannot be left behind.
class SpillFile {
 public:
  struct Extent {
    int64_t start;
    int64_t size;
  };

  SpillFile(const Schema& schema, const std::filesystem::path& folder) : schema_(to_arrow(schema)) {
    std::filesystem::create_directories(folder);
    const std::filesystem::path path = folder / ("batch-" + random_uuid());
    output_ = unwrap(arrow::io::FileOutputStream::Open(path));
    input_ = unwrap(arrow::io::ReadableFile::Open(path));
    std::filesystem::remove(path);
  }

  // One thread at a time.
  Extent append(const Batch& batch) {
    const int64_t start = unwrap(output_->Tell());
    check(arrow::ipc::SerializeRecordBatch(*arrow::RecordBatch::Make(schema_, batch.rows, batch.columns),
                                           arrow::ipc::IpcWriteOptions::Defaults(), output_.get()));
    return {start, unwrap(output_->Tell()) - start};
  }

  Batch read(Extent extent) const {
    arrow::io::BufferReader message(unwrap(input_->ReadAt(extent.start, extent.size)));
    const auto batch = unwrap(
        arrow::ipc::ReadRecordBatch(schema_, nullptr, arrow::ipc::IpcReadOptions::Defaults(), &message));
    return {batch->columns(), batch->num_rows()};
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::io::FileOutputStream> output_;
  std::shared_ptr<arrow::io::ReadableFile> input_;
};

struct Rows {
  struct Piece {
    int64_t split;
    std::variant<Batch, SpillFile::Extent> content;
  };

  Batch read(size_t piece, const ScanRequest& request) const {
    const auto* extent = std::get_if<SpillFile::Extent>(&pieces[piece].content);
    const Batch all = extent != nullptr ? file->read(*extent) : std::get<Batch>(pieces[piece].content);
    Batch wanted{.rows = all.rows};
    for (const size_t column : request.columns) wanted.columns.push_back(all.columns[column]);
    return wanted;
  }

  Schema schema;
  std::vector<Piece> pieces;
  std::optional<SpillFile> file;
};

class KeptTable final : public Table {
 public:
  explicit KeptTable(std::shared_ptr<const Rows> rows) : rows_(std::move(rows)) {}

  const Schema& schema() const override { return rows_->schema; }
  std::string description() const override { return "MicroBatch"; }

  std::vector<Split> splits(const ScanRequest& request) const override {
    std::vector<Split> splits;
    for (size_t first = 0; first < rows_->pieces.size(); first += kPiecesPerSplit) {
      splits.emplace_back([rows = rows_, request, first]() -> BatchReader {
        return [rows, request, next = first,
                end = std::min(first + kPiecesPerSplit, rows->pieces.size())]() mutable {
          return next < end ? std::optional(rows->read(next++, request)) : std::nullopt;
        };
      });
    }
    return splits;
  }

 private:
  std::shared_ptr<const Rows> rows_;
};

class SpillingWriter final : public Writer {
 public:
  SpillingWriter(Schema schema, Runtime runtime, std::function<void(std::shared_ptr<const Table>)> consumer)
      : runtime_(std::move(runtime)),
        consumer_(std::move(consumer)),
        rows_(std::make_shared<Rows>(std::move(schema))) {}

  void write(const Batch& batch, const Lane& lane) override {
    const std::scoped_lock lock(mutex_);
    if (!runtime_.memory.is_exceeded()) return rows_->pieces.push_back({lane.split, batch});
    if (!rows_->file) rows_->file.emplace(rows_->schema, runtime_.scratch);
    rows_->pieces.push_back({lane.split, rows_->file->append(batch)});
  }

  void commit() override {
    std::ranges::stable_sort(rows_->pieces, {}, &Rows::Piece::split);
    consumer_(std::make_shared<KeptTable>(std::move(rows_)));
  }

 private:
  Runtime runtime_;
  std::function<void(std::shared_ptr<const Table>)> consumer_;
  std::mutex mutex_;
  std::shared_ptr<Rows> rows_;  // guarded by mutex_ until commit()
};

}  // namespace

std::unique_ptr<Writer> make_spilling_writer(Schema schema, const Runtime& runtime,
                                             std::function<void(std::shared_ptr<const Table>)> consumer) {
  return std::make_unique<SpillingWriter>(std::move(schema), runtime, std::move(consumer));
}

}  // namespace headrace
