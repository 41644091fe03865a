#include "delta/compaction.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/log.h"
#include "common/text.h"
#include "delta/commit.h"
#include "delta/new_files.h"
#include "delta/properties.h"
#include "delta/read_rows.h"
#include "delta/row_expressions.h"
#include "delta/table_scan.h"
#include "delta/z_order.h"
#include "storage/object_path.h"

namespace headrace::delta {
namespace {

using Files = std::vector<AddFile>;
using Partitions = std::map<std::string, Files>;

Partitions by_partition(const Snapshot& snapshot, Files files, const Settings& settings) {
  const PartitionKeys keys(snapshot.protocol(), snapshot.metadata(), settings,
                           snapshot.metadata().partition_columns);
  Partitions partitions;
  for (AddFile& file : files) partitions[keys.of(file)].push_back(std::move(file));
  return partitions;
}

// Groups of files that each become one, in the order in which they were added.
std::vector<Files> pack(const Files& files, int64_t small_size, int64_t largest_size) {
  std::vector<Files> bins;
  int64_t size = 0;
  for (const AddFile& file : files) {
    if (file.size >= small_size && !file.vector) continue;
    if (bins.empty() || size + file.size > largest_size) {
      bins.emplace_back();
      size = 0;
    }
    bins.back().push_back(file);
    size += file.size;
  }
  std::erase_if(bins, [](const Files& bin) { return bin.size() == 1 && !bin[0].vector; });
  return bins;
}

// One attempt at rewriting some groups of a snapshot's files.
class Compaction {
 public:
  Compaction(Log& log, const Caller& caller)
      : log_(log),
        caller_(caller),
        layout_(std::make_shared<const TableLayout>(log.snapshot(), log.snapshot().metadata(), Options(),
                                                    caller.settings)),
        scan_(log.table_path(), layout_->protocol, layout_->metadata, {.options = strict_reading()},
              caller.settings, caller.runtime) {}

  const TableScan& scan() const { return scan_; }
  const Files& added() const { return actions_.adds; }
  const Files& removed() const { return removed_; }

  void concatenate(const std::vector<Files>& bins) {
    std::vector<std::unique_ptr<NewFiles>> outputs(bins.size());
    caller_.runtime.threads.for_each(bins.size(), [&](size_t i, size_t /*worker*/) {
      outputs[i] = std::make_unique<NewFiles>(layout_, log_.table_path(), caller_.runtime);
      for (const Split& split : scan_.splits(to_scan_files(bins[i]), scan_.whole_rows()))
        read_split(split, {}, caller_, std::bind_front(&NewFiles::write, outputs[i].get()));
      outputs[i]->finish();
    });
    for (const auto& [bin, output] : std::views::zip(bins, outputs)) replace(bin, *output);
  }

  void cluster(const Files& files, const ZOrder& order, int64_t largest_size) {
    const ZOrder::Sorted sorted = order.sort(scan_, to_scan_files(files), caller_);
    const int64_t count = 1 + (bytes_of(files) / largest_size);
    const Options options = {{"maxRecordsPerFile", std::to_string((sorted.rows + count - 1) / count)}};
    NewFiles output(
        std::make_shared<const TableLayout>(log_.snapshot(), layout_->metadata, options, caller_.settings),
        log_.table_path(), caller_.runtime);
    caller_.run(sorted.plan, std::bind_front(&NewFiles::write, &output));
    replace(files, output);
  }

  bool try_to_commit(Json parameters) {
    if (removed_.empty()) return true;
    for (AddFile& file : actions_.adds) file.data_change = false;
    const CommitLabel label{"OPTIMIZE",
                            std::move(parameters),
                            {{"numAddedFiles", std::ssize(added())},
                             {"numAddedBytes", bytes_of(added())},
                             {"numRemovedFiles", std::ssize(removed_)},
                             {"numRemovedBytes", bytes_of(removed_)}}};
    return try_commit(log_, actions_, label, {}, caller_.settings, caller_.runtime.clock);
  }

 private:
  void replace(const Files& files, NewFiles& output) {
    output.publish_data(actions_);
    for (const AddFile& file : files)
      actions_.removes.push_back(removal_of(file, epoch_millis(caller_.runtime.clock.now()), false));
    removed_.append_range(files);
  }

  Log& log_;
  const Caller& caller_;
  TableLayoutPtr layout_;
  TableScan scan_;
  Actions actions_;
  Files removed_;
};

Files files_where(const Snapshot& snapshot, const TableScan& scan, const std::vector<ExprPtr>& filters,
                  const Caller& caller) {
  Files files = snapshot.files();
  if (filters.empty()) return files;
  const Metadata& metadata = snapshot.metadata();
  const Schema columns = metadata.schema();
  const RowExpressions conditions(filters, columns, caller.settings);
  for (size_t i = 0; i < filters.size(); ++i) {
    if (!conditions.resolved()[i]->type.is(TypeId::kBoolean))
      throw analysis_error("DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN",
                           "The WHERE of OPTIMIZE must be a condition.");
    for (const size_t column : conditions.columns_read(i)) {
      if (std::ranges::contains(metadata.partition_columns, columns[column].name)) continue;
      throw analysis_error("DELTA_NON_PARTITION_COLUMN_REFERENCE",
                           fmt::format("Predicate references non-partition column '{}'. Only the partition "
                                       "columns may be referenced: [{}]",
                                       columns[column].name, fmt::join(metadata.partition_columns, ", ")));
    }
  }
  Files chosen;
  for (const size_t i : scan.choose(to_scan_files(files),
                                    {.conditions = conditions.resolved(), .now = caller.runtime.clock.now()}))
    chosen.push_back(std::move(files[i]));
  return chosen;
}

Json size_metrics(const Files& files) {
  Json sizes = {{"avg", 0}, {"totalFiles", files.size()}, {"totalSize", bytes_of(files)}};
  if (files.empty()) return sizes;
  sizes["min"] = std::ranges::min(files, {}, &AddFile::size).size;
  sizes["max"] = std::ranges::max(files, {}, &AddFile::size).size;
  sizes["avg"] = static_cast<double>(bytes_of(files)) / std::ssize(files);
  return sizes;
}

}  // namespace

Schema optimize_result_schema() {
  using enum TypeId;
  const DataType sizes = DataType::structure(
      {{"min", kLong}, {"max", kLong}, {"avg", kDouble}, {"totalFiles", kLong}, {"totalSize", kLong}});
  return {{"path", kString},
          {"metrics", DataType::structure({{"numFilesAdded", kLong},
                                           {"numFilesRemoved", kLong},
                                           {"filesAdded", sizes},
                                           {"filesRemoved", sizes},
                                           {"partitionsOptimized", kLong},
                                           {"totalConsideredFiles", kLong},
                                           {"totalFilesSkipped", kLong}})}};
}

Json optimize_files(Log& log, const statement::Optimize& optimize, const Caller& caller) {
  const Snapshot& snapshot = log.snapshot();
  const int64_t small_size = caller.settings.integer("spark.databricks.delta.optimize.minFileSize");
  const int64_t largest_size = caller.settings.integer("spark.databricks.delta.optimize.maxFileSize");
  Json parameters = {
      {"predicate", to_text(std::vector(std::from_range, optimize.partition_filters |
                                                             std::views::transform([](const ExprPtr& filter) {
                                                               return to_string(*filter);
                                                             })))},
      {"zOrderBy",
       to_text(std::vector(std::from_range, optimize.z_order | std::views::transform([](const auto& name) {
                                              return fmt::format("{}", fmt::join(name, "."));
                                            })))},
      {"auto", "false"}};
  Json metrics;
  until_committed(log, [&] {
    Compaction compaction(log, caller);
    const std::optional<ZOrder> order =
        optimize.z_order.empty()
            ? std::nullopt
            : std::optional(ZOrder(optimize.z_order, snapshot.metadata(), caller.settings));
    const Files considered = files_where(snapshot, compaction.scan(), optimize.partition_filters, caller);
    std::vector<Files> bins;
    for (const auto& [key, files] : by_partition(snapshot, considered, caller.settings)) {
      if (order) {
        compaction.cluster(files, *order, largest_size);
      } else {
        bins.append_range(pack(files, small_size, largest_size));
      }
    }
    compaction.concatenate(bins);
    metrics = {{"numFilesAdded", compaction.added().size()},
               {"numFilesRemoved", compaction.removed().size()},
               {"filesAdded", size_metrics(compaction.added())},
               {"filesRemoved", size_metrics(compaction.removed())},
               {"partitionsOptimized", by_partition(snapshot, compaction.removed(), caller.settings).size()},
               {"totalConsideredFiles", considered.size()},
               {"totalFilesSkipped", considered.size() - compaction.removed().size()}};
    return compaction.try_to_commit(parameters);
  });
  return {{"path", qualified_path(log.table_path())}, {"metrics", metrics}};
}

void compact_if_due(Log& log, const Files& added, const Settings& settings, const Runtime& runtime) {
  const Snapshot& snapshot = log.snapshot();
  const std::string choice = settings.find("spark.databricks.delta.autoCompact.enabled")
                                 .value_or(snapshot.metadata().property("delta.autoOptimize.autoCompact"));
  if (added.empty() || !parse_boolean(choice).value_or(false)) return;
  const int64_t largest_size = settings.integer("spark.databricks.delta.autoCompact.maxFileSize");
  const int64_t fewest_files = settings.integer("spark.databricks.delta.autoCompact.minNumFiles");
  const auto is_small = [&](const AddFile& file) { return file.size < largest_size / 2; };
  try {
    log.keep_files(KnownFiles::kLive);
    if (std::ranges::count_if(snapshot.live_files(), is_small) < fewest_files) return;
    const Partitions written = by_partition(snapshot, added, settings);
    std::vector<Files> bins;
    for (const auto& [key, files] : by_partition(snapshot, snapshot.files(), settings)) {
      if (written.contains(key) && std::ranges::count_if(files, is_small) >= fewest_files)
        bins.append_range(pack(files, largest_size / 2, largest_size));
    }
    if (bins.empty()) return;
    const Caller caller{settings, runtime};
    Compaction compaction(log, caller);
    compaction.concatenate(bins);
    compaction.try_to_commit({{"predicate", "[]"}, {"zOrderBy", "[]"}, {"auto", "true"}});
  } catch (const std::exception& error) {
    headrace::log(LogLevel::kWarning,
                  fmt::format("Cannot compact the Delta table {}: {}", log.table_path(), error.what()));
  }
}

}  // namespace headrace::delta
