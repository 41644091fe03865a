#include "delta/table_writer.h"

#include "delta/compaction.h"
#include "delta/features.h"
#include "delta/partitions.h"
#include "delta/portable.h"
#include "delta/removed_rows.h"
#include "delta/row_rules.h"
#include "delta/upsert/upsert_options.h"
#include "delta/upsert/upserts.h"

namespace headrace::delta {
namespace {

std::vector<Check> checks_of(const WriteRequest& request) {
  if (!request.replace_where ||
      !request.settings.boolean("spark.databricks.delta.replaceWhere.constraintCheck.enabled"))
    return {};
  return {{request.replace_where, "replaceWhere condition " + to_string(*request.replace_where),
           "DELTA_REPLACE_WHERE_MISMATCH"}};
}

}  // namespace

struct TableWriter::Plan {
  TableLayoutPtr layout;
  RowRules rules;
  Recipe recipe;
};

class TableWriter::Transaction final : public Writer, public PortableWriter {
 public:
  Transaction(std::shared_ptr<TableWriter> table, CommitLabel label)
      : table_(std::move(table)),
        request_(table_->request_),
        runtime_(table_->runtime_),
        log_(table_->log_),
        plan_(table_->plan_),
        label_(std::move(label)),
        files_(plan_->layout, request_.table_path, runtime_,
               request_.replace_where ? NewFiles::Feed::kWritten : NewFiles::Feed::kUnwritten) {}

  void write(const Batch& batch, const Lane& lane) override {
    const Batch rows = plan_->rules.admit(batch, started_);
    files_.write(rows, lane);
    if (files_.writes_feed()) files_.record(rows, "insert", lane);
  }

  void prepare() override { files_.finish(); }

  std::optional<WriteOrder> order() const override {
    return request_.replace_where ? std::nullopt : std::optional(write_order(plan_->recipe, started_));
  }
  void accept(std::string_view written) override { files_.adopt(written_files(written)); }

  void commit() override {
    Actions added = plan_->layout->changes_from(log_.snapshot());
    files_.publish_data(added);
    label_.metrics = {{"numFiles", std::ssize(added.adds)},
                      {"numOutputRows", files_.finish()},
                      {"numOutputBytes", bytes_of(added.adds)}};
    if (const auto note = request_.options.get("userMetadata")) label_.extra_info["userMetadata"] = *note;
    if (table_->upserts_) return table_->upserts_->commit(added, label_);
    until_committed(log_, [&] {
      Actions actions = added;
      Reads reads;
      if (request_.overwrite && log_.snapshot().exists())
        reads = request_.replace_where ? remove_rows(actions) : remove_files(actions);
      return try_commit(log_, std::move(actions), label_, reads, request_.settings, runtime_.clock);
    });
    compact_if_due(log_, added.adds, request_.settings, runtime_);
  }

 private:
  // All, those of one partition, or those of the partitions that it adds to.
  Reads remove_files(Actions& actions) const {
    const Snapshot& snapshot = log_.snapshot();
    const bool is_dynamic = overwrites_dynamically(request_.options, request_.settings);
    const PartitionKeys keys(
        snapshot.protocol(), snapshot.metadata(), request_.settings,
        is_dynamic ? snapshot.metadata().partition_columns
                   : std::vector(std::from_range, request_.replaced_partition |
                                                      std::views::transform(&PartitionValue::column)));
    std::set<std::string> replaced;
    if (!is_dynamic || snapshot.metadata().partition_columns.empty())
      replaced.insert(keys.of(is_dynamic ? PartitionValues() : request_.replaced_partition));
    for (const AddFile& file : actions.adds) {
      if (is_dynamic) replaced.insert(keys.of(file));
    }
    const auto is_replaced = [keys, replaced](const AddFile& file) {
      return replaced.contains(keys.of(file));
    };
    Reads reads{.could_match = [is_replaced](const std::vector<AddFile>& others) {
      return std::ranges::any_of(others, is_replaced);
    }};
    for (const AddFile& file : snapshot.files()) {
      if (!is_replaced(file)) continue;
      actions.removes.push_back(removal_of(file, epoch_millis(runtime_.clock.now())));
      reads.files.insert(resolve(request_.table_path, file.path));
    }
    return reads;
  }

  Reads remove_rows(Actions& actions) {
    const Caller caller{request_.settings, runtime_};
    const auto table = std::make_shared<const EditedTable>(log_.snapshot(), request_.settings, runtime_);
    const QueryPtr matches =
        make_query(query::Filter{request_.replace_where}, {make_query(query::Scan{table})});
    RemovedRows removed(table);
    caller.run(caller.analyze(make_query(query::Project{EditedTable::address()}, {matches})),
               [&](const Batch& addresses, const Lane& /*lane*/) {
                 removed.add(addresses, RemovedRows::Fate::kDeleted);
               });
    NewFiles rest(plan_->layout, request_.table_path, runtime_, NewFiles::Feed::kWritten);
    if (removed.apply(rest, actions, caller).needs_feed) {
      rest.publish_feed(actions);
      files_.publish_feed(actions);
    }
    rest.publish_data(actions);
    return table->reads();
  }

  std::shared_ptr<TableWriter> table_;
  const WriteRequest& request_;
  const Runtime& runtime_;
  Log& log_;
  std::shared_ptr<const Plan> plan_;
  CommitLabel label_;
  NewFiles files_;
  Instant started_ = runtime_.clock.now();
};

TableWriter::TableWriter(WriteRequest request, Runtime runtime, std::stop_token stop)
    : request_(std::move(request)),
      runtime_(std::move(runtime)),
      stop_(std::move(stop)),
      log_(runtime_.storage, request_.table_path) {
  request_.check();
  const bool only_appends = !request_.overwrite && !request_.options.get(kUpsertKeyOption);
  log_.keep_files(only_appends ? KnownFiles::kRecent : KnownFiles::kLive);
}

TableWriter::~TableWriter() = default;

std::unique_ptr<Writer> TableWriter::begin(CommitLabel label) {
  const Snapshot& snapshot = log_.snapshot();
  if (!plan_ || !plan_->layout->describes(snapshot)) {
    upserts_.reset();
    const auto key = upsert_key(request_.options, request_.schema);
    if (snapshot.exists()) check_writable(snapshot.protocol(), snapshot.metadata(), request_.table_path);
    if (snapshot.exists() && (request_.overwrite || key)) check_removable(snapshot);
    const auto layout =
        std::make_shared<const TableLayout>(snapshot, request_.next_metadata(snapshot, runtime_.clock.now()),
                                            request_.options, request_.settings);
    plan_ = std::make_shared<const Plan>(
        layout, RowRules(request_.schema, layout->metadata, request_.settings, checks_of(request_)),
        write_recipe(request_, *layout));
    if (key)
      upserts_ = std::make_unique<Upserts>(log_, layout, *key, Caller{request_.settings, runtime_, stop_});
  }
  return std::make_unique<Transaction>(shared_from_this(), std::move(label));
}

}  // namespace headrace::delta
