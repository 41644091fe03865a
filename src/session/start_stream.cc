#include "session/start_stream.h"

#include <fmt/format.h>

#include "analyzer/streaming_checks.h"
#include "common/option_checks.h"
#include "common/text.h"
#include "connectors/memory_sink.h"
#include "delta/delta.h"
#include "delta/event_time_order.h"
#include "delta/upsert/upsert_options.h"
#include "session/submission.h"
#include "session/tables.h"
#include "storage/path.h"
#include "streaming/lateness/late_row_table.h"

namespace headrace {
namespace {

// The options that are meant for the query, not for its sink.
constexpr std::string_view kCheckpointOption = "checkpointlocation";
constexpr std::string_view kNameOption = "queryname";

Options sink_options(const Options& all) {
  Options options;
  for (const auto& [name, value] : all.entries()) {
    if (name != kCheckpointOption && name != kNameOption && !equals_ignoring_case(name, kLateRowsOption)) {
      options.set(name, value);
    }
  }
  return options;
}

// A sink that keeps nothing across a restart may do without a lasting checkpoint.
bool allows_temporary_checkpoint(const StreamRequest& request) {
  const std::string format = to_lower(request.target.format);
  return request.custom_sink ||
         (!request.table && (format == "memory" || format == "console" || format == "noop"));
}

void choose_checkpoint(const StreamRequest& request, const Runtime& runtime, StreamSpec& spec) {
  static constexpr std::string_view kSetting = "spark.sql.streaming.checkpointLocation";
  if (const auto location = request.target.options.get(kCheckpointOption)) {
    spec.checkpoint = normalize_path(*location);
  } else if (const auto root = spec.settings.find(kSetting)) {
    const std::string folder = spec.name.value_or(random_uuid());
    if (folder.contains('/') || folder == "." || folder == "..") {
      throw Error(ErrorKind::kIllegalArgument, "HEADRACE_INVALID_QUERY_NAME",
                  fmt::format("The query name '{}' cannot be the name of a folder in {}.", folder, kSetting));
    }
    spec.checkpoint = join_path(normalize_path(*root), folder);
  } else if (allows_temporary_checkpoint(request)) {
    spec.checkpoint = normalize_path((runtime.scratch / ("checkpoint-" + random_uuid())).string());
    spec.checkpoint_is_temporary = true;
  } else {
    throw analysis_error(
        "_LEGACY_ERROR_TEMP_1298",
        fmt::format(R"(checkpointLocation must be specified either through option("checkpointLocation", )"
                    R"(...) or SparkSession.conf.set("{}", ...).)",
                    kSetting));
  }
}

// Empty without a `path`. `target` is where the result goes.
SinkFactory open_late_rows(Session& session, const std::optional<std::string>& path,
                           const DataSource& target) {
  if (!path) return nullptr;
  std::vector<std::string> taken = target.paths;
  if (const auto option = target.options.get("path")) taken.push_back(*option);
  if (trim(*path).empty() || std::ranges::contains(taken, normalize_path(*path), normalize_path))
    throw invalid_option(kLateRowsOption, *path, "the path of a table of its own");
  const DataSource table{.format = "delta", .paths = {*path}, .schema = LateRowTable::schema()};
  return open_sink(table, OutputMode::kAppend, session.settings(), session.runtime());
}

StreamingQueryPtr start_into_memory(Session& session, const Schema& schema, StreamSpec spec,
                                    const std::optional<std::string>& late_rows) {
  if (!spec.name) {
    throw analysis_error("_LEGACY_ERROR_TEMP_1293", "queryName must be specified for memory sink.");
  }
  // The rows of earlier runs are gone, and only complete mode writes them again.
  const std::string offsets = join_path(spec.checkpoint, "offsets");
  if (spec.mode != OutputMode::kComplete && session.runtime().storage.stat(offsets)) {
    throw analysis_error(
        "_LEGACY_ERROR_TEMP_1299",
        fmt::format(
            "This query does not support recovering from checkpoint location. Delete {} to start over.",
            offsets));
  }
  MemorySink memory = make_memory_sink(schema, spec.mode);
  spec.sink = std::move(memory.sink);
  spec.late_rows = open_late_rows(session, late_rows, {});
  StreamingQueryPtr query = session.streams().start(std::move(spec));
  session.create_view(*query->name(), make_query(query::Scan{memory.table}), /*replace=*/true);
  return query;
}

bool writes_delta(Session& session, const std::optional<TableName>& name, const DataSource& target) {
  const std::optional<TableEntry> table = name ? session.find_table(*name) : std::nullopt;
  return table ? table->is_delta() : equals_ignoring_case(session.format_or_default(target.format), "delta");
}

DataSource table_target(Session& session, const TableName& name, const DataSource& given,
                        const Schema& schema) {
  if (session.find_view(name)) {
    throw analysis_error("_LEGACY_ERROR_TEMP_1190",
                         fmt::format("Temporary view {} doesn't support streaming write.", name[0]));
  }
  statement::CreateTable create = table_definition(name, given);
  create.schema = as_nullable(schema);
  create.if_not_exists = true;
  create.options = {};
  for (const auto& [option, value] : given.options.entries()) {
    if (!option.starts_with("headrace.upsert")) create.options.set(option, value);  // those are the stream's
  }
  // The rows need only fit a Delta table that the path has already.
  const std::optional<std::string> path = create.location ? create.location : create.options.get("path");
  if (path && delta::table_exists(session.runtime().storage, normalize_path(*path))) create.schema.reset();
  create_table(session, create);
  const TableEntry table = existing_table(session, name, "toTable");
  DataSource target = write_target(table, given.format, given.options);
  if (table.is_delta()) target.partition_by = given.partition_by;  // the sink checks it against the log
  return target;
}

}  // namespace

StreamingQueryPtr start_stream(Session& session, StreamRequest request) {
  const QueryPtr bound = session.bind(request.query);
  const PlanPtr analyzed = session.analyze(bound);
  StreamSpec spec{.plan = analyzed,
                  .mode = request.mode,
                  .trigger = request.trigger,
                  .name = request.name ? request.name : request.target.options.get(kNameOption),
                  .settings = session.settings(),
                  .on_termination = request.on_termination};
  // Before a table or a folder is made for a query that cannot run.
  check_streaming_plan(*spec.plan, spec.mode, spec.settings);
  spec.plan = session.use_cache(delta::with_event_time_order(spec.plan, spec.settings), {});
  const std::optional<std::string> late_rows = request.target.options.get(kLateRowsOption);
  if (cluster::Cluster* workers = session.cluster()) {
    spec.make_runner = [workers, mode = spec.mode,
                        submission = submission_of(
                            session, {bound, analyzed, spec.plan, nullptr, spec.mode, late_rows.has_value()},
                            spec.settings)](const PlanPtr& optimized, const Runtime& runtime,
                                            const std::stop_token& stop) {
      cluster::Submission whole = submission;
      whole.query.optimized = optimized;
      return cluster::make_stream_runner(*workers, whole, mode, runtime, stop);
    };
  }
  choose_checkpoint(request, session.runtime(), spec);

  const Schema schema = schema_of(spec.plan->output);
  DataSource target = std::move(request.target);
  target.options = delta::with_upsert_defaults(sink_options(target.options), *spec.plan, spec.mode);
  if (request.custom_sink || !writes_delta(session, request.table, target))
    refuse_options(target.options, "a sink other than Delta", {{delta::kUpsertOption, "false"}});
  if (request.custom_sink) {
    if (!target.partition_by.empty()) {
      throw analysis_error("_LEGACY_ERROR_TEMP_1197",
                           "'foreachBatch' and 'foreach' do not support partitioning.");
    }
    spec.sink = request.custom_sink(schema);
    spec.late_rows = open_late_rows(session, late_rows, {});
    return session.streams().start(std::move(spec));
  }
  if (request.table) {
    target = table_target(session, *request.table, target, schema);
  }
  target.format = session.format_or_default(target.format);
  if (target.format == "memory") {
    return start_into_memory(session, schema, std::move(spec), late_rows);
  }
  target.schema = schema;
  spec.sink = session.code().sink(target, spec.mode, spec.settings);
  spec.late_rows = open_late_rows(session, late_rows, target);
  return session.streams().start(std::move(spec));
}

}  // namespace headrace
