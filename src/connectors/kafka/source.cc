#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/format_version.h"
#include "common/text.h"
#include "connectors/kafka/fetcher.h"
#include "connectors/kafka/group_offsets.h"
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/portable.h"
#include "connectors/kafka/record_columns.h"
#include "connectors/offsets.h"
#include "functions/number_text.h"
#include "storage/path.h"
#include "streaming/portable_source.h"

namespace headrace::kafka {
namespace {

// While records keep coming, batches are planned from what fetches report, and the brokers are asked this
// often.
constexpr Millis kRefreshInterval(250);

std::string describe(const ReadOptions& options) {
  return fmt::format("KafkaV2[{}]", options.subscription.description);
}

std::optional<Positions> parse_offsets(std::string_view text) {
  auto offsets = parse_positions(text);
  const bool is_valid = offsets && std::ranges::all_of(std::views::values(*offsets),
                                                       [](int64_t offset) { return offset >= 0; });
  return is_valid ? std::move(offsets) : std::nullopt;
}

Positions parse(const Offset& offset) {
  if (auto offsets = parse_offsets(offset)) return *std::move(offsets);
  throw foreign_offset(offset, "Kafka");
}

int64_t offset_in(const Positions& offsets, const Partition& partition, int64_t otherwise) {
  const auto found = offsets.find(partition);
  return found == offsets.end() ? otherwise : found->second;
}

int64_t offsets_between(const Positions& from, const Positions& to) {
  int64_t total = 0;
  for (const auto& [partition, end] : to) total += std::max<int64_t>(0, end - offset_in(from, partition, 0));
  return total;
}

// Shares `limit` out in proportion to what each partition has waiting, with Spark's rounding.
Positions limited(const Positions& from, Positions to, int64_t limit) {
  const auto total = static_cast<double>(offsets_between(from, to));
  for (auto& [partition, end] : to) {
    const int64_t begin = offset_in(from, partition, 0);
    if (end <= begin) continue;
    const auto waiting = static_cast<double>(end - begin);
    const double share = std::max(1.0, std::floor(static_cast<double>(limit) * (waiting / total)));
    if (share < waiting) end = begin + static_cast<int64_t>(share);
  }
  return to;
}

// An offset has, for each partition, that of the next record. Where the first batch begins is kept in the
// log.
class KafkaSource final : public Source, public PortableSource {
 public:
  KafkaSource(ReadOptions options, const std::string& log_folder, const Runtime& runtime)
      : options_(std::move(options)), initial_path_(join_path(log_folder, "0")), runtime_(runtime) {}

  std::string description() const override { return describe(options_); }

  void obey(const std::stop_token& stop) override {
    cluster_ = std::make_shared<Cluster>(options_, runtime_.clock, stop);
    if (options_.commit_group) group_.emplace(*options_.commit_group, cluster_->client(), runtime_.clock);
  }

  void freeze_available() override { is_frozen_ = true; }

  std::optional<Offset> next_offset(const std::optional<Offset>& start, ReadLimit limit) override {
    const Positions from = start ? parse(*start) : initial_offsets();
    if (group_) group_->send_if_due();
    find_latest(from);
    planned_ = *latest_;
    has_backlog_ = false;
    if (limit == ReadLimit::kPerTrigger && waits_for_more(from)) {
      planned_ = from;
    } else if (limit == ReadLimit::kPerTrigger && options_.max_offsets) {
      planned_ = limited(with_new_partitions(from, *latest_), *latest_, *options_.max_offsets);
      has_backlog_ = planned_ != *latest_;
    }
    if (!is_frozen_ && !is_read_elsewhere_) fetcher().prefetch(still_present(from));
    return planned_.empty() && !start ? std::nullopt : std::optional(positions_json(planned_));
  }

  std::vector<Split> splits(const std::optional<Offset>& start, const Offset& end,
                            const ScanRequest& request) override {
    const Positions from = begin_reading(start, end);
    return fetcher().splits(from, planned_, request);
  }

  std::optional<std::vector<Piece>> pieces(const std::optional<Offset>& start, const Offset& end,
                                           const ScanRequest& /*request*/) override {
    is_read_elsewhere_ = true;
    fetcher_.reset();
    const Positions from = begin_reading(start, end);
    return pieces_between(from, planned_);
  }

  void acknowledge(const Offset& end) override {
    if (group_) group_->update(parse(end));
  }

  bool has_backlog() const override { return has_backlog_; }
  std::optional<Offset> latest_offset() const override { return latest_.transform(positions_json); }

  std::optional<Outstanding> outstanding() const override {
    return Outstanding{std::ranges::fold_left(partition_lags(), int64_t{0}, std::plus()), "records"};
  }

  std::map<std::string, std::string> metrics() const override {
    const std::vector<int64_t> lags = partition_lags();
    if (lags.empty()) return {};
    std::string average;
    append_floating(average,
                    std::ranges::fold_left(lags, 0.0, std::plus()) / static_cast<double>(lags.size()));
    return {{"minOffsetsBehindLatest", std::to_string(std::ranges::min(lags))},
            {"maxOffsetsBehindLatest", std::to_string(std::ranges::max(lags))},
            {"avgOffsetsBehindLatest", average}};
  }

 private:
  // Returns where each partition begins.
  Positions begin_reading(const std::optional<Offset>& start, const Offset& end) {
    planned_ = parse(end);
    const Positions known = start ? parse(*start) : initial_offsets();
    Positions from = with_new_partitions(known, planned_);
    for (const auto& [partition, first] : from) {
      if (first == 0 || known.contains(partition)) continue;
      options_.loss.report("ADDED_PARTITION_DOES_NOT_START_FROM_OFFSET_ZERO",
                           fmt::format("The new partition {} starts at offset {}.", partition, first));
    }
    return from;
  }

  std::vector<int64_t> partition_lags() const {
    if (!latest_) return {};
    Positions latest = *latest_;
    if (fetcher_ && reads_uncommitted_) fetcher_->raise_to_seen(latest);
    std::vector<int64_t> lags;
    lags.reserve(latest.size());
    for (const auto& [partition, end] : latest) lags.push_back(end - offset_in(planned_, partition, 0));
    return lags;
  }

  const Positions& initial_offsets() {
    if (initial_) return *initial_;
    if (const std::optional<std::string> text = runtime_.storage.read(initial_path_)) {
      initial_ = parse_offsets(std::string(log_entry_body(*text, initial_path_)));
      if (!initial_) throw damaged_file(initial_path_, "it does not hold Kafka's starting offsets.");
    } else {
      initial_ = cluster_->resolve(options_.start, cluster_->required_partitions());
      runtime_.storage.put(initial_path_, fmt::format("{}\n{}", kLogVersionLine, positions_json(*initial_)));
    }
    return *initial_;
  }

  void find_latest(const Positions& from) {
    if (latest_ && is_frozen_) return;
    // Fetches do not tell the last stable offset, which is where a reader of committed records ends.
    if (latest_ && fetcher_ && reads_uncommitted_ && runtime_.clock.now() - refreshed_ < kRefreshInterval) {
      fetcher_->raise_to_seen(*latest_);
      if (offsets_between(from, *latest_) >= std::max<int64_t>(1, options_.min_offsets.value_or(0))) return;
    }
    const auto has_shrunk = [&](const auto& known) {
      return offset_in(*latest_, known.first, -1) < known.second;
    };
    const bool is_whole = cluster_->confirm([&] {
      latest_ = cluster_->offsets_at(all_at(cluster_->partitions(), kLatest));
      return std::ranges::none_of(from, has_shrunk);
    });
    refreshed_ = runtime_.clock.now();
    if (!is_whole) report_shrinking(from);
  }

  void report_shrinking(const Positions& from) {
    fetcher_.reset();  // what it has fetched ahead is of a log that is gone
    std::vector<Partition> deleted;
    for (const auto& [partition, offset] : from) {
      if (!latest_->contains(partition)) {
        deleted.push_back(partition);
      } else if (latest_->at(partition) < offset) {
        options_.loss.report(
            "PARTITION_OFFSET_CHANGED",
            fmt::format("The end of {} went back from {} to {}.", partition, offset, latest_->at(partition)));
      }
    }
    if (deleted.empty()) return;
    options_.loss.report("PARTITIONS_DELETED",
                         fmt::format("The partitions [{}] have been deleted, or are no longer subscribed to.",
                                     fmt::join(deleted, ", ")));
  }

  bool waits_for_more(const Positions& from) {
    if (!options_.min_offsets) return false;
    const Instant now = runtime_.clock.now();
    const bool has_shrunk = still_present(from).size() < from.size();
    if (!has_shrunk && now - last_batch_ < options_.max_trigger_delay &&
        offsets_between(from, *latest_) < *options_.min_offsets) {
      return true;
    }
    last_batch_ = now;
    return false;
  }

  Positions still_present(Positions from) const {
    std::erase_if(from,
                  [&](const auto& known) { return offset_in(*latest_, known.first, -1) < known.second; });
    return from;
  }

  // A partition that only `to` has is read from its beginning.
  Positions with_new_partitions(Positions from, const Positions& to) {
    Positions added;
    for (const Partition& partition : std::views::keys(to)) {
      if (!from.contains(partition)) added[partition] = kEarliest;
    }
    if (added.empty()) return from;
    from.merge(cluster_->offsets_at(added));
    // One that is gone again is left to its cursor, which reports the loss.
    for (const Partition& partition : std::views::keys(added)) from.emplace(partition, 0);
    return from;
  }

  Fetcher& fetcher() {
    if (!fetcher_ || !fetcher_->suits(planned_.size()))
      fetcher_ = std::make_shared<Fetcher>(cluster_, planned_.size());
    return *fetcher_;
  }

  const ReadOptions options_;
  const bool reads_uncommitted_ =
      equals_ignoring_case(options_.client.at("isolation.level"), "read_uncommitted");
  const std::string initial_path_;
  const Runtime runtime_;
  std::shared_ptr<Cluster> cluster_;
  std::shared_ptr<Fetcher> fetcher_;
  std::optional<GroupOffsets> group_;

  std::optional<Positions> initial_;
  std::optional<Positions> latest_;
  Positions planned_;  // where the last batch ends
  Instant refreshed_;
  Instant last_batch_;
  bool is_frozen_ = false;
  bool is_read_elsewhere_ = false;
  bool has_backlog_ = false;
};

class KafkaStream final : public StreamTable, public PortableRelation {
 public:
  KafkaStream(const Options& options, Runtime runtime)
      : options_(stream_options(options, runtime)),
        recipe_(read_recipe(options, Reading::kStream)),
        schema_(record_schema(options_.includes_headers)),
        runtime_(std::move(runtime)) {}

  const Schema& schema() const override { return schema_; }
  std::string description() const override { return describe(options_); }
  Recipe recipe() const override { return recipe_; }
  std::unique_ptr<Source> open(const std::string& log_folder) const override {
    return std::make_unique<KafkaSource>(options_, log_folder, runtime_);
  }

 private:
  ReadOptions options_;
  Recipe recipe_;
  Schema schema_;
  Runtime runtime_;
};

}  // namespace

std::shared_ptr<const StreamTable> open_stream(const Options& options, const Runtime& runtime) {
  return std::make_shared<KafkaStream>(options, runtime);
}

}  // namespace headrace::kafka
