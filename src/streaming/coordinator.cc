#include "streaming/coordinator.h"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>

#include "common/request_tally.h"
#include "common/text.h"
#include "state/changelog.h"
#include "streaming/evolution/operator_changes.h"

namespace headrace {
namespace {

constexpr std::string_view kCleanUp = "Cleaning up a checkpoint";

constexpr std::string_view kRowsToOverlap = "spark.headrace.streaming.minRowsToOverlap";
constexpr const char* kWatermarkPolicy = "spark.sql.streaming.multipleWatermarkPolicy";
// The first run's values hold for the checkpoint's whole life.
constexpr std::array kFrozenSettings = {kWatermarkPolicy, "spark.sql.streaming.stateStore.providerClass"};

// Spark's defaults count batches and assume that one takes about a second, so a floor in time comes with
// them. A count that the user has set is taken at its word, unless they have set the floor too.
Millis time_floor(const Settings& settings, std::string_view count, std::string_view floor) {
  return settings.is_set(count) && !settings.is_set(floor) ? Millis(0) : settings.duration(floor);
}

// Changelogs are replayed fastest in memory, so a small budget allows fewer.
SnapshotPolicy snapshot_policy(const Settings& settings, const MemoryBudget& memory) {
  constexpr std::string_view kCount = "spark.sql.streaming.stateStore.minDeltasForSnapshot";
  return {settings.integer(kCount), time_floor(settings, kCount, "spark.headrace.state.minSnapshotInterval"),
          std::min(settings.bytes("spark.headrace.state.maxChangelogBytes"), memory.limit() / 4)};
}

Retention retention_of(const Settings& settings) {
  constexpr std::string_view kCount = "spark.sql.streaming.minBatchesToRetain";
  return {settings.integer(kCount), time_floor(settings, kCount, "spark.headrace.streaming.minRetention")};
}

// The same for every attempt at a batch.
uint64_t batch_seed(std::string_view query_id, BatchId batch) {
  return std::stoull(checksum(fmt::format("{}/{}", query_id, batch.value)), nullptr, 16);
}

}  // namespace

Coordinator::Coordinator(const Checkpoint& checkpoint, Partitioning& partitioning, BatchRunner& runner,
                         Sink& sink, LateRowTable* late_rows, const QuietSources& quiet, Settings settings,
                         ReadLimit limit, const Runtime& runtime, std::stop_token stop)
    : checkpoint_(checkpoint),
      partitioning_(partitioning),
      runner_(runner),
      sink_(sink),
      late_rows_(late_rows),
      settings_(std::move(settings)),
      limit_(limit),
      runtime_(runtime),
      stop_(std::move(stop)),
      retention_(retention_of(settings_)) {
  const auto inputs = worker_.inputs();
  const StoredIds ids = bind_layout(
      {{std::from_range, inputs | std::views::transform(&Relation::description)}, worker_.operators()},
      checkpoint_, settings_.boolean(kEvolutionSetting) ? Evolution::kAllowed : Evolution::kRefused);
  source_ids_ = ids.sources;
  added_sources_ = ids.added_sources;
  for (const auto& [input, id] : std::views::zip(inputs, source_ids_)) {
    sources_.emplace_back(input->open(checkpoint_.source_folder(id)))->obey(stop_);
  }
  last_ends_.resize(sources_.size());
  const std::optional<StateVersion> state = recover();
  for (const auto& [source, end] : std::views::zip(sources_, last_ends_)) {
    if (end) source->acknowledge(*end);  // in case a crash came before that
  }
  if (!quiet.empty() && watermark_.has_nodes()) start_clocks(quiet);
  runner_.recover({checkpoint_, ids, snapshot_policy(settings_, runtime_.memory)}, state);
}

Coordinator::~Coordinator() {
  committing_ = {};  // which waits for it, if it has started
  runner_.end();
  start_clean_up();
  background_.wait();
}

// Returns the state to go on from.
std::optional<StateVersion> Coordinator::recover() {
  Instant watermark;
  std::optional<StateVersion> state;
  const auto resume_after = [&](BatchId batch, const OffsetEntry& offsets, const CommitEntry& commit) {
    next_batch_ = batch.next();
    last_ends_ = offsets.ends;
    state = commit.state;
    previous_watermark_ = offsets.watermark;
    watermark = std::max(offsets.watermark, commit.next_watermark);
    wants_no_data_batch_ = commit.owes_batch;
  };
  // The last commit too, so that a lost offset entry is named.
  const std::vector<BatchId> committed = checkpoint_.committed_batches();
  const std::optional<BatchId> last = std::max(
      checkpoint_.last_planned(), committed.empty() ? std::nullopt : std::optional(committed.back()));
  if (last) {
    const OffsetEntry offsets = read_offsets(*last);
    for (const char* key : kFrozenSettings) {
      if (offsets.settings.contains(key)) settings_.set(key, offsets.settings.at(key));
    }
    if (const std::optional<CommitEntry> commit = checkpoint_.find_commit(*last)) {
      resume_after(*last, offsets, *commit);
    } else if (const std::optional<CommitEntry> adopted = adopt_published(*last, offsets)) {
      resume_after(*last, offsets, *adopted);
    } else {
      const BatchId before = last->previous();
      if (before.value >= 0) resume_after(before, read_offsets(before), checkpoint_.read_commit(before));
      watermark = offsets.watermark;
      planned_ = offsets;
      is_plan_logged_ = true;
    }
  }
  const bool is_max = equals_ignoring_case(settings_.text(kWatermarkPolicy), "max");
  watermark_ = {worker_.watermark_delays(),
                is_max ? WatermarkTracker::Policy::kMax : WatermarkTracker::Policy::kMin, watermark};
  return state;
}

// Commits the attempt that the sink has published. If that changed no state there is nothing to adopt,
// and the batch runs again, with the sink discarding it.
std::optional<CommitEntry> Coordinator::adopt_published(BatchId batch, const OffsetEntry& offsets) {
  const std::optional<Epoch> epoch = sink_.published_by(batch);
  if (!epoch) return std::nullopt;
  const StateVersion attempt{batch, *epoch};
  const std::string changelog = checkpoint_.state_folder().changelog_path(attempt);
  if (!runtime_.storage.stat(changelog)) return std::nullopt;
  const Instant next_watermark = Changelog(runtime_.storage, changelog).header().next_watermark;
  const CommitEntry commit{next_watermark, attempt, calls_for_batch(offsets.watermark, next_watermark)};
  checkpoint_.write_commit(batch, commit);
  return commit;
}

// The log has sources in order of their stored ids, and the rest of this class in the order of the plan.
OffsetEntry Coordinator::read_offsets(BatchId batch) const {
  OffsetEntry entry = checkpoint_.read_offsets(batch);
  for (const auto& [id, first_batch] : added_sources_) {
    if (id == entry.ends.size() && batch < first_batch) entry.ends.emplace_back();
  }
  if (entry.ends.size() != sources_.size()) {
    throw damaged_file(fmt::format("{}/offsets/{}", checkpoint_.path(), batch.value),
                       "it does not have one offset for each source.");
  }
  const std::vector<std::optional<Offset>> by_id = entry.ends;
  for (const auto& [end, id] : std::views::zip(entry.ends, source_ids_)) end = by_id[id];
  return entry;
}

OffsetEntry Coordinator::planned_by_id() const {
  OffsetEntry entry = *planned_;
  for (const auto& [end, id] : std::views::zip(planned_->ends, source_ids_)) entry.ends[id] = end;
  return entry;
}

void Coordinator::log_plan() {
  if (!std::exchange(is_plan_logged_, true)) checkpoint_.write_offsets(next_batch_, planned_by_id());
}

// With one thread nothing is gained. If it is asked for all the same, the commit waits for the next batch.
void Coordinator::allow_overlap(std::function<void(Progress)> report) {
  if (runtime_.threads.concurrency() > 1 || settings_.is_set(kRowsToOverlap))
    report_overlapped_ = std::move(report);
}

void Coordinator::freeze_available() {
  for (const auto& source : sources_) source->freeze_available();
  if (clocks_) clocks_->freeze(runtime_.clock.now());
}

void Coordinator::start_clocks(const QuietSources& quiet) {
  std::vector<InputClocks::Input> inputs;
  for (const auto& [input, id] : std::views::zip(worker_.inputs(), source_ids_))
    inputs.push_back({id, quiet.contains(input.get()) ? quiet.at(input.get()) : QuietOptions()});
  clocks_.emplace(checkpoint_, next_batch_, std::move(inputs), worker_.outline().watermarks,
                  watermark_.policy());
}

// Nothing unless idle inputs are what holds the entry's watermark back.
std::optional<Instant> Coordinator::watermark_past_idle(const OffsetEntry& entry) {
  if (!clocks_) return std::nullopt;
  std::vector<InputClocks::Position> positions;
  for (const auto& [source, start, end] : std::views::zip(sources_, last_ends_, entry.ends))
    positions.push_back({start, source->latest_offset().or_else([&] { return end; })});
  const Instant raised = clocks_->watermark_at(entry.time, positions);
  return raised > entry.watermark ? std::optional(raised) : std::nullopt;
}

bool Coordinator::plan_batch() {
  trigger_time_ = {};
  previous_start_ = std::exchange(started_, runtime_.clock.now());
  // Keys are laid out by slot, so another partition count rewrites nothing.
  if (const std::optional<Micros> pause = planned_ ? std::nullopt : partitioning_.advance())
    repartition_time_ = pause;
  runner_.begin_trigger(partitioning_.count());
  if (planned_) return true;

  OffsetEntry entry{watermark_.current(), *started_};
  try {
    for (const auto& [source, start] : std::views::zip(sources_, last_ends_))
      entry.ends.push_back(source->next_offset(start, limit_));
  } catch (...) {
    finish_commit();
    throw;
  }
  planning_time_ = trigger_time_.elapsed();
  const std::optional<Instant> raised = watermark_past_idle(entry);
  if (entry.ends == last_ends_ && !wants_no_data_batch_ &&
      !(allows_no_data_batches() && runner_.is_due(*started_, raised))) {
    finish_commit();
    return false;
  }
  if (raised) watermark_.raise(entry.watermark = *raised);
  for (const char* key : kFrozenSettings) entry.settings[key] = settings_.text(key);
  entry.settings[kLoggedPartitions] = std::to_string(partitioning_.count());
  planned_ = std::move(entry);
  is_plan_logged_ = false;
  return true;
}

bool Coordinator::has_new_data() const { return planned_ && planned_->ends != last_ends_; }

bool Coordinator::has_backlog() const { return std::ranges::any_of(sources_, &Source::has_backlog); }

std::optional<Progress> Coordinator::run_batch() {
  BatchCommit commit{next_batch_};
  Progress& progress = commit.progress;
  // A query is planned once, not for each batch.
  progress.durations = {{"getBatch", {}}, {"queryPlanning", {}}, {"walCommit", {}}};
  if (!committing_.valid()) time_phase(progress, "walCommit", [&] { log_plan(); });
  time_phase(progress, "addBatch", [&] { compute(commit); });
  has_run_batch_ = true;
  if (can_overlap(progress.report)) {
    put_off(std::move(commit));
    return std::nullopt;
  }
  commit.carry_out(checkpoint_, stop_);
  describe_trigger(progress);
  move_on();
  after_commit();
  runner_.committed(has_backlog());
  start_clean_up();
  progress.durations["triggerExecution"] = trigger_time_.elapsed();
  return std::move(progress);
}

void Coordinator::compute(BatchCommit& commit) {
  BatchRequest request{next_batch_, planned_->time, batch_seed(checkpoint_.query_id(), next_batch_),
                       previous_watermark_, planned_->watermark};
  for (const auto& [start, end] : std::views::zip(last_ends_, planned_->ends))
    request.inputs.push_back({start, end});

  commit.output = sink_.begin(next_batch_);
  if (late_rows_ != nullptr) commit.late_rows = late_rows_->begin(next_batch_);
  start_commit();
  BatchReport& report = commit.progress.report;
  try {
    report = runner_.run(request, sources_, *commit.output, commit.late_rows.get());
  } catch (...) {
    // The checkpoint is left as it would be had nothing overlapped.
    finish_commit();
    log_plan();
    throw;
  }
  finish_commit();
  if (!is_plan_logged_) commit.unlogged_offsets = planned_by_id();
  watermark_.advance(clocks_ ? clocks_->advance(request, report) : report.event_times);
  wants_no_data_batch_ = calls_for_batch(planned_->watermark, watermark_.current());
  commit.entry = {.next_watermark = watermark_.current(), .owes_batch = wants_no_data_batch_};
  commit.save = runner_.end_batch(request, watermark_.current());
}

bool Coordinator::can_overlap(const BatchReport& report) const {
  return report_overlapped_ && has_backlog() && !clocks_ && late_rows_ == nullptr &&
         std::ranges::fold_left(report.input_rows, int64_t{0}, std::plus()) >=
             settings_.integer(kRowsToOverlap) &&
         sink_.allows_overlap() && runner_.allows_overlap();
}

// It starts once the next batch is planned, as a source's small write would wait long behind its large ones.
void Coordinator::put_off(BatchCommit commit) {
  describe_trigger(commit.progress);
  move_on();
  auto carry_out = [this, commit = std::move(commit), trigger_time = trigger_time_,
                    tally = RequestTally::current()] mutable {
    const RequestTally::Scope counting(tally);
    commit.carry_out(checkpoint_, stop_);
    commit.progress.durations["triggerExecution"] = trigger_time.elapsed();
    report_overlapped_(std::move(commit.progress));
  };
  committing_ = std::async(std::launch::deferred, std::move(carry_out));
}

void Coordinator::start_commit() {
  if (!committing_.valid() || runtime_.threads.concurrency() == 1) return;
  committing_ = std::async(std::launch::async, [commit = std::move(committing_)] mutable { commit.get(); });
}

void Coordinator::finish_commit() {
  if (!committing_.valid()) return;
  committing_.get();
  after_commit();
  if (runner_.allows_overlap()) start_clean_up();  // otherwise a snapshot may be due, and goes first
}

void Coordinator::move_on() {
  last_starts_ = std::exchange(last_ends_, planned_->ends);
  previous_watermark_ = planned_->watermark;
  planned_.reset();
  next_batch_ = next_batch_.next();
}

void Coordinator::after_commit() {
  for (const auto& [source, start, end] : std::views::zip(sources_, last_starts_, last_ends_)) {
    if (start) source->committed(*start);
    if (end) source->acknowledge(*end);
  }
  if (const std::optional<BatchId> oldest =
          retention_.committed(next_batch_.previous(), runtime_.clock.now()))
    discard_before_ = oldest;
}

// It queues behind a snapshot, as the next one may be due before that ends.
void Coordinator::start_clean_up() {
  if (!discard_before_ || background_.is_busy_with(kCleanUp)) return;
  background_.start(std::string(kCleanUp),
                    [this, oldest = *std::exchange(discard_before_, std::nullopt)](const std::stop_token&) {
                      checkpoint_.discard_before(oldest);
                    });
}

bool Coordinator::allows_no_data_batches() const {
  return limit_ != ReadLimit::kEverything &&  // the once trigger
         settings_.boolean("spark.sql.streaming.noDataMicroBatches.enabled");
}

// Whether the watermark's move is a reason for a batch without data.
bool Coordinator::calls_for_batch(Instant from, Instant to) const {
  return allows_no_data_batches() && worker_.would_use(from, to);
}

Progress Coordinator::idle() {
  Progress progress;
  progress.report.input_rows.resize(sources_.size());
  if (has_run_batch_ || repartition_time_) {
    for (const OperatorReport& last : runner_.operator_reports()) {
      progress.report.operators.push_back(
          {.name = last.name, .rows_total = last.rows_total, .memory_bytes = last.memory_bytes});
    }
  }
  describe_trigger(progress);
  progress.durations["triggerExecution"] = trigger_time_.elapsed();
  return progress;
}

void Coordinator::describe_trigger(Progress& progress) {
  progress.batch = next_batch_;
  progress.started = *started_;
  if (previous_start_) progress.since_previous_trigger = *started_ - *previous_start_;
  progress.durations["latestOffset"] = planning_time_;
  if (watermark_.has_nodes()) progress.watermark = planned_ ? planned_->watermark : watermark_.current();
  progress.node_watermarks = watermark_.nodes();
  progress.deciding_watermark = watermark_.deciding_node();
  for (const auto& [source, start, end] :
       std::views::zip(sources_, last_ends_, planned_ ? planned_->ends : last_ends_)) {
    progress.sources.push_back({source->description(),
                                {start, end},
                                source->latest_offset(),
                                source->metrics(),
                                source->outstanding()});
  }
  progress.sink = sink_.description();
  progress.sink_reports_rows = sink_.reports_rows();
  progress.partitions = planned_ ? planned_->partitions() : partitioning_.count();
  progress.placement = runner_.placement();
  if (progress.placement.pause) progress.durations["controlBatch.REBALANCE"] = *progress.placement.pause;
  if (repartition_time_)
    progress.durations["controlBatch.REPARTITION"] = *std::exchange(repartition_time_, std::nullopt);
}

}  // namespace headrace
