#include "exec/hash_join.h"

#include <atomic>
#include <ranges>

#include "common/bytes.h"
#include "exec/row_table.h"

namespace headrace {
namespace {

// The build side. Rows with one key form a chain, in their order; links are positions plus one.
struct BuildTable {
  Batch rows;
  RowTable heads;
  std::vector<uint32_t> next;
};

class HashJoinOperator final : public Operator {
 public:
  HashJoinOperator(const Plan& plan, JoinSide build_side, std::function<bool()> is_stale)
      : Operator("Hash" + describe(plan)),
        type_(plan.as<plan::Join>()->type),
        build_side_(build_side),
        probe_side_(opposite(build_side)),
        build_schema_(schema_of(plan.children[std::to_underlying(build_side)]->output)),
        build_keys_(plan, build_side_),
        probe_keys_(plan, probe_side_),
        rows_(plan, plan.as<plan::Join>()->condition),
        is_stale_(std::move(is_stale)) {}

  void run(Execution& execution, const Emit& emit) override {
    if (is_stale_() || !table_) build(execution);
    const bool emits_unmatched_build = preserves(type_, build_side_);
    std::vector<std::atomic<bool>> matched(emits_unmatched_build ? table_->rows.rows : 0);
    input(std::to_underlying(probe_side_)).run(execution, [&](const Batch& batch, const Lane& lane) {
      probe(batch, execution, lane, matched, emit);
    });
    if (!emits_unmatched_build) return;
    execution.for_each_split(1, [&](size_t, Lane lane) {
      std::vector<uint32_t> unmatched;
      for (uint32_t row = 0; row < matched.size(); ++row) {
        if (!matched[row]) unmatched.push_back(row);
      }
      for_each_chunk(RowIndices(unmatched), [&](RowIndices part) {
        emit_next(emit, rows_.pad(build_side_, take(table_->rows, part)), lane);
      });
    });
  }

 private:
  void build(Execution& execution) {
    table_.reset();
    BuildTable table{concatenate(build_schema_, gather(input(std::to_underlying(build_side_)), execution)),
                     RowTable(build_keys_.layout(), {.fixed_bytes = 8})};
    KeyBatch keys;
    const std::vector<uint32_t> usable = build_keys_.encode(table.rows, execution.context({}), keys);
    std::vector<Row> heads;
    table.heads.upsert(keys, usable, heads);
    table.next.resize(table.rows.rows);
    for (const auto& [row, head] : std::views::zip(usable, heads) | std::views::reverse) {
      table.next[row] = load<uint32_t>(head);
      store(head, row + 1);
    }
    table_.emplace(std::move(table));
  }

  void probe(const Batch& batch, const Execution& execution, Lane lane,
             std::vector<std::atomic<bool>>& build_matched, const Emit& emit) const {
    const EvalContext context = execution.context(lane);
    KeyBatch keys;
    const std::vector<uint32_t> usable = probe_keys_.encode(batch, context, keys);
    std::vector<Row> heads;
    table_->heads.find(keys, usable, heads);

    const bool filters = type_ == JoinType::kLeftSemi || type_ == JoinType::kLeftAnti;
    std::vector<bool> matched(batch.rows);
    std::vector<uint32_t> probe_rows, build_rows;
    const auto try_pairs = [&] {
      const Batch pairs =
          JoinRows::pair(probe_side_, take(batch, probe_rows), take(table_->rows, build_rows));
      const std::vector<uint32_t> matches = rows_.matches(pairs, context);
      for (const uint32_t match : matches) {
        matched[probe_rows[match]] = true;
        if (!build_matched.empty()) build_matched[build_rows[match]].store(true, std::memory_order_relaxed);
      }
      if (!filters) emit_next(emit, std::ssize(matches) == pairs.rows ? pairs : take(pairs, matches), lane);
      probe_rows.clear();
      build_rows.clear();
    };
    for (const auto& [row, head] : std::views::zip(usable, heads)) {
      if (head == nullptr) continue;
      if (filters && !rows_.has_condition()) matched[row] = true;
      for (auto link = load<uint32_t>(head); link != 0 && !(filters && matched[row]);
           link = table_->next[link - 1]) {
        probe_rows.push_back(row);
        build_rows.push_back(link - 1);
        if (std::ssize(probe_rows) < kBatchRows) continue;
        try_pairs();
        if (!execution.wants_more()) return;
      }
    }
    if (!probe_rows.empty()) try_pairs();

    if (!filters && !preserves(type_, probe_side_)) return;
    std::vector<uint32_t> chosen;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (matched[row] == (type_ == JoinType::kLeftSemi)) chosen.push_back(row);
    }
    emit_next(emit, filters ? take(batch, chosen) : rows_.pad(probe_side_, take(batch, chosen)), lane);
  }

  JoinType type_;
  JoinSide build_side_;
  JoinSide probe_side_;
  Schema build_schema_;
  JoinKeys build_keys_;
  JoinKeys probe_keys_;
  JoinRows rows_;
  std::function<bool()> is_stale_;
  std::optional<BuildTable> table_;
};

}  // namespace

OperatorPtr make_hash_join(const Plan& plan, JoinSide build_side, std::function<bool()> is_stale) {
  return std::make_unique<HashJoinOperator>(plan, build_side, std::move(is_stale));
}

}  // namespace headrace
