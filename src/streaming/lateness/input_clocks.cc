#include "streaming/lateness/input_clocks.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/untrusted_json.h"
#include "storage/path.h"
#include "streaming/lateness/partition_taps.h"

namespace headrace {

std::string clocks_path(const CheckpointReader& checkpoint) { return join_path(checkpoint.path(), "clocks"); }

InputClocks::InputClocks(const Checkpoint& checkpoint, BatchId next_batch, std::vector<Input> sources,
                         const std::vector<PlanOutline::Watermark>& watermarks,
                         WatermarkTracker::Policy policy)
    : checkpoint_(checkpoint),
      path_(clocks_path(checkpoint)),
      sources_(std::move(sources)),
      policy_(policy),
      inputs_(sources_.size()) {
  for (const auto& [column, delay, feeding] : watermarks) {
    const std::set ids(std::from_range,
                       feeding | std::views::transform([&](size_t source) { return sources_[source].id; }));
    std::string name = fmt::format("{} of {}", column, fmt::join(ids, ","));
    while (std::ranges::contains(nodes_, name, &Node::name)) name += '\'';
    nodes_.push_back({std::move(name), delay, feeding});
  }
  const std::optional<std::string> text = checkpoint.storage().read(path_);
  if (!text) return;
  const Json stored = unseal(*text, path_);
  if (stored.at("batch") > next_batch.value) return;  // the checkpoint has been wound back
  stored.at("arrivals").get_to(arrivals_);
  stored.at("eventTimes").get_to(event_times_);
}

std::map<std::string, std::string> InputClocks::inputs_of(size_t source,
                                                          const std::optional<Offset>& offset) const {
  const auto& [id, options] = sources_[source];
  if (!options.cluster || !offset) return {{std::to_string(id), offset.value_or("")}};
  std::map<std::string, std::string> inputs;
  const Json topics = parse_log_json(*offset);
  for (const auto& [topic, partitions] : topics.items()) {
    for (const auto& [partition, position] : partitions.items())
      inputs[partition_name(*options.cluster, topic, partition)] = to_text(position);
  }
  return inputs;
}

void InputClocks::note_arrivals(Instant now, std::span<const Position> sources) {
  for (size_t source = 0; source < sources.size(); ++source) {
    const auto committed = inputs_of(source, sources[source].committed);
    inputs_[source].clear();
    for (const auto& [name, offset] : inputs_of(source, sources[source].latest)) {
      inputs_[source].push_back(name);
      const auto before = committed.find(name);
      int64_t& arrival = arrivals_.try_emplace(name, epoch_millis(now)).first->second;
      if (before == committed.end() || before->second != offset)
        arrival = std::max(arrival, epoch_millis(now));
    }
  }
}

std::vector<InputClocks::Feed> InputClocks::feeds_of(const Node& node, Instant now) const {
  std::map<std::string, Feed> feeds;
  for (const size_t source : node.sources) {
    const auto& [timeout, cluster] = sources_[source].options;
    for (const std::string& input : inputs_[source])
      feeds[cluster ? input : ""].is_idle &=
          timeout && now - Instant(Millis(arrivals_.at(input))) >= *timeout;
  }
  if (const auto times = event_times_.find(node.name); times != event_times_.end()) {
    for (auto& [name, feed] : feeds) {
      if (const auto time = times->second.find(name); time != times->second.end())
        feed.latest = Instant(Millis(time->second));
    }
  }
  return {std::from_range, std::views::values(feeds)};
}

Instant InputClocks::watermark_at(Instant now, std::span<const Position> sources) {
  now = std::min(now, frozen_at_);
  note_arrivals(now, sources);
  std::vector<Instant> active, idle;  // the watermarks of the nodes
  for (const Node& node : nodes_) {
    std::optional<Instant> slowest;
    Instant furthest = now;
    for (const auto& [latest, is_idle] : feeds_of(node, now)) {
      furthest = std::max(furthest, latest.value_or(now));
      if (!is_idle) slowest = std::min(slowest.value_or(Instant::max()), latest.value_or(Instant()));
    }
    (slowest ? active : idle).push_back(slowest.value_or(furthest) - node.delay);
  }
  const std::vector<Instant>& deciding = active.empty() ? idle : active;
  if (deciding.empty()) return {};
  return policy_ == WatermarkTracker::Policy::kMin ? std::ranges::min(deciding) : std::ranges::max(deciding);
}

std::vector<EventTimes> InputClocks::advance(const BatchRequest& batch, const BatchReport& report) {
  std::vector<Position> positions;
  positions.reserve(batch.inputs.size());
  for (const OffsetRange& range : batch.inputs) positions.push_back({range.start, range.end});
  note_arrivals(std::min(batch.time, frozen_at_), positions);

  std::vector<EventTimes> slowest;
  for (const auto& [node, seen] : std::views::zip(nodes_, report.event_times)) {
    const bool is_whole = seen.count > 0 && seen.by_partition.empty();
    for (const auto& [name, time] : is_whole ? PartitionTimes{{"", seen.max}} : seen.by_partition) {
      int64_t& known = event_times_[node.name].try_emplace(name, time).first->second;
      known = std::max(known, time);
    }
    const std::vector<Feed> feeds = feeds_of(node, batch.time);
    const std::optional<Instant> time =
        feeds.empty() ? std::nullopt : std::ranges::min(feeds, {}, &Feed::latest).latest;
    slowest.push_back(time ? EventTimes{.count = 1, .max = epoch_millis(*time)} : EventTimes());
  }
  checkpoint_.storage().put(
      path_, seal({{"batch", batch.batch.value}, {"arrivals", arrivals_}, {"eventTimes", event_times_}}));
  return slowest;
}

}  // namespace headrace
