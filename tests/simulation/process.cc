#include "process.h"

#include <condition_variable>
#include <mutex>

#include <arrow/array.h>
#include <fmt/format.h>

#include "session/start_stream.h"
#include "session/statements.h"
#include "sql/parser.h"

namespace headrace::simulation {

// A query that sleeps hands control to the thread that started it, so the two never run at once.
class Process::SimulatedClock final : public Clock {
 public:
  explicit SimulatedClock(World& world) : world_(world) {}

  Instant now() const override { return world_.now; }

  void sleep_until(Instant deadline, std::stop_token stop) override {
    std::unique_lock lock(mutex_);
    world_.now = std::max(world_.now, deadline);
    is_asleep_ = true;
    changed_.notify_all();
    changed_.wait(lock, stop, [this] { return !is_asleep_; });
  }

  // Returns false if the query has ended instead.
  bool await_sleep() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_asleep_ || has_ended_; });
    return !has_ended_;
  }
  void wake() { set(is_asleep_, false); }
  void note_end() { set(has_ended_, true); }

 private:
  void set(bool& flag, bool value) {
    const std::scoped_lock lock(mutex_);
    flag = value;
    changed_.notify_all();
  }

  World& world_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_asleep_ = false;
  bool has_ended_ = false;
};

Process::Process(World& world, Storage& storage, Settings settings, int64_t memory_limit,
                 cluster::Cluster* cluster)
    : clock_(std::make_unique<SimulatedClock>(world)),
      memory_(memory_limit),
      runtime_{storage, *clock_, threads_, memory_, world.scratch},
      catalog_(storage, "/warehouse"),
      session_(
          std::move(settings), catalog_, runtime_, [this] { return session_.streams().active(); }, cluster) {}

Process::~Process() = default;

void Process::write_input(const Workload& workload, const Events& file) {
  std::vector<std::string> rows;
  for (const Event& event : file)
    rows.push_back(fmt::format("({}L, {}L, '{}', {}L)", event.id, event.second, event.key, event.value));
  session_.write(
      run_sql(session_, fmt::format("SELECT * FROM VALUES {} t(id, s, k, v)", fmt::join(rows, ", "))),
      {workload.source_format, {kInputFolder}}, SaveMode::kAppend);
}

Rows Process::read_output(const Workload& workload) {
  DataSource output{workload.sink_format, {kOutputFolder}};
  if (output.format == "delta") {
    if (runtime_.storage.list_names(fmt::format("{}/_delta_log", kOutputFolder)).empty()) return {};
  } else {
    if (!runtime_.storage.stat(kOutputFolder)) return {};
    output.schema = parse_ddl_schema("k string, a bigint, b bigint, c bigint");
  }
  session_.create_view("output", session_.read(output), /*replace=*/true);
  Rows rows;
  for (const Batch& batch : session_.collect(run_sql(session_, "SELECT k, a, b, c FROM output")).batches) {
    for (int64_t row = 0; row < batch.rows; ++row) {
      const auto number = [&](size_t column) {
        return static_cast<const arrow::Int64Array&>(*batch.columns[column]).Value(row);
      };
      const std::string key = batch.columns[0]->GetScalar(row).ValueOrDie()->ToString();
      if (key != kClosingKey) rows.insert({key, number(1), number(2), number(3)});
    }
  }
  return rows;
}

QueryPtr Process::open_input(const Workload& workload) {
  DataSource input{workload.source_format, {kInputFolder}};
  input.options.set("maxFilesPerTrigger", std::to_string(workload.files_per_batch));
  if (input.format == "delta") {
    input.options.set("startingVersion", "0");  // in the order written, as a snapshot's files need not be
  } else {
    input.schema = parse_ddl_schema("id bigint, s bigint, k string, v bigint");
  }
  const query::Project timed{{parse_expression("id"), parse_expression("timestamp_seconds(s) AS t"),
                              parse_expression("k"), parse_expression("v")}};
  return make_query(query::Watermark{"t", fmt::format("{} seconds", workload.delay_seconds)},
                    {make_query(timed, {session_.read_stream(input)})});
}

std::optional<Error> Process::run(const Workload& workload, Trigger trigger,
                                  const std::function<bool(StreamingQuery&)>& on_sleep) {
  StreamingQueryPtr query;
  try {
    QueryPtr left = open_input(workload);
    if (const auto& columns = workload.query.deduplicated_by; !columns.empty())
      left = make_query(query::Deduplicate{columns}, {left});
    session_.create_view("l", left, /*replace=*/true);
    if (workload.query.sql.contains("JOIN r"))
      session_.create_view("r", open_input(workload), /*replace=*/true);

    StreamRequest request{.query = run_sql(session_, workload.query.sql),
                          .trigger = trigger,
                          .target = {workload.sink_format, {kOutputFolder}},
                          .on_termination = [this](const std::optional<Error>&) { clock_->note_end(); }};
    if (workload.query.kind == ModelledQuery::Kind::kComplete) request.mode = OutputMode::kComplete;
    if (workload.query.kind == ModelledQuery::Kind::kUpserts) {
      request.mode = OutputMode::kUpdate;
      request.target.options.set("headrace.upsert", "true");
    }
    if (workload.is_sink_partitioned) request.target.partition_by = {"k"};
    request.target.options.set("checkpointLocation", kCheckpointFolder);
    query = start_stream(session_, std::move(request));
    while (clock_->await_sleep() && on_sleep(*query)) clock_->wake();
  } catch (...) {
    if (query) query->stop();
    return current_error();
  }
  query->stop();
  return query->error();
}

}  // namespace headrace::simulation
