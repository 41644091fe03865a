#include "connectors/rate_source.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <arrow/api.h>
#include <fmt/format.h>

#include "common/arrow_status.h"
#include "common/format_version.h"
#include "common/option_checks.h"
#include "common/text.h"
#include "connectors/offsets.h"
#include "storage/path.h"
#include "types/arrow_types.h"

namespace headrace {
namespace {

constexpr int64_t kSplitRows = 16 * kBatchRows;
constexpr size_t kTimestampColumn = 0;

// The values from `first` up to `end`, with evenly spaced times.
struct Sequence {
  int64_t first;
  int64_t end;
  int64_t start_millis;
  double millis_per_value;

  Batch rows(int64_t from, int64_t count, const ScanRequest& request) const {
    Batch batch{.rows = count};
    for (const size_t column : request.columns) {
      std::shared_ptr<arrow::Buffer> buffer = unwrap(arrow::AllocateBuffer(count * sizeof(int64_t)));
      int64_t value = from;
      for (int64_t& out : buffer->mutable_span_as<int64_t>()) {
        out = column == kTimestampColumn ? micros_of(value) : value;
        ++value;
      }
      const DataType type = column == kTimestampColumn ? TypeId::kTimestamp : TypeId::kLong;
      batch.columns.push_back(
          arrow::MakeArray(arrow::ArrayData::Make(to_arrow(type), count, {nullptr, buffer}, 0)));
    }
    return batch;
  }

  int64_t micros_of(int64_t value) const {
    return (start_millis + std::llround(static_cast<double>(value - first) * millis_per_value)) * 1000;
  }

  std::vector<Split> splits(const ScanRequest& request) const {
    constexpr int64_t kMostSplits = 4096;
    const int64_t step = std::max(kSplitRows, (end - first) / kMostSplits);
    std::vector<Split> splits;
    for (int64_t from = first, to = 0; from < end; from = to) {
      to = from + std::min(step, end - from);
      splits.emplace_back([*this, request, from, to]() -> BatchReader {
        return [*this, request, next = from, to]() mutable -> std::optional<Batch> {
          const int64_t count = std::min(kBatchRows, to - next);
          if (count == 0) return std::nullopt;
          return rows(std::exchange(next, next + count), count, request);
        };
      });
    }
    return splits;
  }
};

int64_t narrow(__int128 value) {
  if (value > std::numeric_limits<int64_t>::max()) {
    throw Error(ErrorKind::kArithmetic, "ARITHMETIC_OVERFLOW",
                "The rate source has run out of values or times.");
  }
  return static_cast<int64_t>(value);
}

struct RateOptions {
  int64_t rows_per_second;
  int64_t ramp_up_seconds;
  std::string partitions;  // only shown: the rows are the same however they are split
};

// An offset is a number of whole seconds since the stream first started, a time that its log keeps.
class RateSource final : public Source {
 public:
  RateSource(RateOptions options, const std::string& log_folder, const Runtime& runtime)
      : options_(std::move(options)), clock_(runtime.clock) {
    const std::string path = join_path(log_folder, "0");
    std::optional<std::string> text = runtime.storage.read(path);
    if (!text)
      runtime.storage.put(path,
                          text.emplace(fmt::format("{}\n{}", kLogVersionLine, epoch_millis(clock_.now()))));
    const auto millis = parse_integer(trim(log_entry_body(*text, path)));
    if (!millis) throw damaged_file(path, "it does not hold the stream's start time.");
    created_ = Instant(Millis(*millis));
  }

  std::string description() const override {
    return fmt::format("RateStreamV2[rowsPerSecond={}, rampUpTimeSeconds={}, numPartitions={}",
                       options_.rows_per_second, options_.ramp_up_seconds, options_.partitions);
  }

  void freeze_available() override { frozen_at_ = clock_.now(); }

  std::optional<Offset> next_offset(const std::optional<Offset>& start, ReadLimit /*limit*/) override {
    const auto elapsed =
        std::chrono::floor<std::chrono::seconds>(frozen_at_.value_or(clock_.now()) - created_);
    latest_ = std::to_string(std::max(elapsed.count(), start ? parse(*start) : 0));
    return latest_;
  }

  std::vector<Split> splits(const std::optional<Offset>& start, const Offset& end,
                            const ScanRequest& request) override {
    const int64_t from = start ? parse(*start) : 0;
    const int64_t to = parse(end);
    const int64_t first = values_until(from);
    const int64_t last = values_until(to);
    if (first >= last) return {};
    const double spacing = static_cast<double>(to - from) * 1000 / static_cast<double>(last - first);
    return Sequence{first, last, epoch_millis(created_) + from * 1000, spacing}.splits(request);
  }

  std::optional<Offset> latest_offset() const override { return latest_; }

 private:
  static int64_t parse(const Offset& offset) {
    if (const auto seconds = parse_integer(offset)) return *seconds;
    throw foreign_offset(offset, "rate");
  }

  // The rate rises in equal steps during the ramp.
  int64_t values_until(int64_t seconds) const {
    const __int128 ramp = std::min(seconds, options_.ramp_up_seconds);
    const int64_t step = options_.rows_per_second / (options_.ramp_up_seconds + 1);
    return narrow(ramp * (ramp + 1) / 2 * step + (seconds - ramp) * options_.rows_per_second);
  }

  RateOptions options_;
  Clock& clock_;
  Instant created_;
  std::optional<Instant> frozen_at_;
  std::optional<Offset> latest_;
};

struct RateMicroBatchOptions {
  int64_t rows_per_batch;
  int64_t start_millis;
  int64_t millis_per_batch;
  std::string partitions;
};

// An offset is the next value and the next batch's time.
class RateMicroBatchSource final : public Source {
 public:
  explicit RateMicroBatchSource(RateMicroBatchOptions options) : options_(std::move(options)) {}

  std::string description() const override {
    return fmt::format(
        "RatePerMicroBatchStream[rowsPerBatch={}, numPartitions={}, startTimestamp={}, advanceMsPerBatch={}]",
        options_.rows_per_batch, options_.partitions, options_.start_millis, options_.millis_per_batch);
  }

  // There is always more, so "all that is available" is one batch.
  void freeze_available() override { is_frozen_ = true; }
  bool has_backlog() const override { return true; }

  std::optional<Offset> next_offset(const std::optional<Offset>& start, ReadLimit /*limit*/) override {
    if (is_frozen_ && latest_) return latest_;
    const auto [value, millis] = parse(start);
    latest_ =
        fmt::format(R"({{"offset":{},"timestamp":{}}})", narrow(__int128{value} + options_.rows_per_batch),
                    narrow(__int128{millis} + options_.millis_per_batch));
    return latest_;
  }

  std::vector<Split> splits(const std::optional<Offset>& start, const Offset& end,
                            const ScanRequest& request) override {
    const auto [first, millis] = parse(start);
    narrow(__int128{millis} * 1000);
    return Sequence{first, parse(end).first, millis, 0}.splits(request);
  }

  std::optional<Offset> latest_offset() const override { return latest_; }

 private:
  std::pair<int64_t, int64_t> parse(const std::optional<Offset>& offset) const {
    if (!offset) return {0, options_.start_millis};
    return {offset_member(*offset, "offset", "rate-micro-batch"),
            offset_member(*offset, "timestamp", "rate-micro-batch")};
  }

  RateMicroBatchOptions options_;
  bool is_frozen_ = false;
  std::optional<Offset> latest_;
};

class GeneratedStream final : public StreamTable {
 public:
  using Opener = std::function<std::unique_ptr<Source>(const std::string& log_folder)>;

  GeneratedStream(std::string name, Opener opener) : name_(std::move(name)), opener_(std::move(opener)) {}

  const Schema& schema() const override { return schema_; }
  std::string description() const override { return name_; }
  std::unique_ptr<Source> open(const std::string& log_folder) const override { return opener_(log_folder); }

 private:
  Schema schema_ = {{"timestamp", TypeId::kTimestamp}, {"value", TypeId::kLong}};
  std::string name_;
  Opener opener_;
};

std::string partitions_option(const Options& options) {
  const auto count = integer_option(options, "numPartitions", 1);
  return count ? std::to_string(*count) : "default";
}

}  // namespace

std::shared_ptr<const StreamTable> open_rate_stream(const Options& options, const Runtime& runtime) {
  constexpr std::chrono::seconds kSecond(1);
  const RateOptions rate{integer_option(options, "rowsPerSecond", 1).value_or(1),
                         duration_option(options, "rampUpTime", kSecond).value_or(Millis(0)) / kSecond,
                         partitions_option(options)};
  return std::make_shared<GeneratedStream>("rate", [rate, runtime](const std::string& log_folder) {
    return std::make_unique<RateSource>(rate, log_folder, runtime);
  });
}

std::shared_ptr<const StreamTable> open_rate_micro_batch_stream(const Options& options) {
  const auto rows = integer_option(options, "rowsPerBatch", 1);
  if (!rows) throw invalid_option("rowsPerBatch", "", "set to a positive integer");
  const RateMicroBatchOptions rate{*rows, integer_option(options, "startTimestamp", 0).value_or(0),
                                   integer_option(options, "advanceMillisPerBatch", 0).value_or(1000),
                                   partitions_option(options)};
  return std::make_shared<GeneratedStream>("rate-micro-batch", [rate](const std::string&) {
    return std::make_unique<RateMicroBatchSource>(rate);
  });
}

}  // namespace headrace
