// Aggregates that keep every value, or every distinct one: lists, sets, modes and exact percentiles.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "functions/aggregate/fold.h"
#include "functions/aggregate/percentages.h"
#include "functions/compare.h"
#include "functions/families.h"
#include "functions/function_table.h"
#include "functions/gather.h"
#include "types/ordering.h"
#include "types/value_codec.h"

namespace headrace {
namespace {

using enum TypeId;

// Its blob is the encoded values, in order.
class ListAggregator final : public Aggregator {
 public:
  explicit ListAggregator(DataType result) : result_(std::move(result)) {}

  StateShape shape() const override { return {.blobs = 1}; }

  void update(const States& states, std::span<const ArrayPtr> arguments, RowIndices rows) const override {
    for_each_present(arguments, rows, [&](size_t i, uint32_t row) {
      encode_value(*arguments[0], row, Fidelity::kExact, states.blob(i));
    });
  }

  void merge(const States& into, const States& from) const override {
    for (size_t i = 0; i < into.size(); ++i) into.blob(i) += from.blob(i);
  }

  ArrayPtr finish(const States& states) const override {
    OffsetWriter out(std::ssize(states));
    ValueDecoder values(result_.element().type);
    size_t count = 0;
    for (size_t i = 0; i < states.size(); ++i) {
      for (std::string_view bytes = states.blob(i); !bytes.empty(); ++count) values.read(bytes);
      out.end_row(i, count);
    }
    return out.finish_arrays(result_, values.finish());
  }

 private:
  DataType result_;
};

// Its blob is the result so far. The fixed part tells whether there is one.
class JoiningAggregator final : public Aggregator {
 public:
  JoiningAggregator(DataType type, std::string delimiter)
      : type_(std::move(type)), delimiter_(std::move(delimiter)) {}

  StateShape shape() const override { return {.fixed_bytes = sizeof(int64_t), .blobs = 1}; }

  void update(const States& states, std::span<const ArrayPtr> arguments, RowIndices rows) const override {
    const Reader<std::string_view> values(*arguments[0]);
    for_each_present(arguments.first(1), rows,
                     [&](size_t i, uint32_t row) { append(states, i, values[row]); });
  }

  void merge(const States& into, const States& from) const override {
    for (size_t i = 0; i < into.size(); ++i) {
      if (from.fixed<int64_t>(i) != 0) append(into, i, from.blob(i));
    }
  }

  ArrayPtr finish(const States& states) const override {
    Writer<std::string_view> out(std::ssize(states));
    for (size_t i = 0; i < states.size(); ++i) {
      out.set(i,
              states.fixed<int64_t>(i) == 0 ? std::nullopt : std::optional<std::string_view>(states.blob(i)));
    }
    return out.finish(type_);
  }

 private:
  void append(const States& states, size_t i, std::string_view text) const {
    if (std::exchange(states.fixed<int64_t>(i), 1) != 0) states.blob(i) += delimiter_;
    states.blob(i) += text;
  }

  DataType type_;
  std::string delimiter_;
};

// The distinct values of several groups, and how often each was seen.
struct Tallies {
  ArrayPtr values;
  std::vector<int64_t> counts;
  std::vector<Range> groups;
};

// Its blob is a log of entries: a count, a length, and an encoded value of that length. Rows are only
// appended; whenever the log has doubled, the entries of equal values are added up. The fixed part is the
// size that it then had.
class TallyAggregator final : public Aggregator {
 public:
  using Finish = std::function<ArrayPtr(const Tallies&)>;

  TallyAggregator(DataType type, Finish finish) : type_(std::move(type)), finish_(std::move(finish)) {}

  StateShape shape() const override { return {.fixed_bytes = sizeof(uint64_t), .blobs = 1}; }

  void update(const States& states, std::span<const ArrayPtr> arguments, RowIndices rows) const override {
    std::string value;
    for_each_present(arguments.first(1), rows, [&](size_t i, uint32_t row) {
      value.clear();
      encode_value(*arguments[0], row, Fidelity::kNormalized, value);
      append(states.blob(i), {value, 1});
      compact_if_doubled(states, i);
    });
  }

  void merge(const States& into, const States& from) const override {
    for (size_t i = 0; i < into.size(); ++i) {
      into.blob(i) += from.blob(i);
      compact_if_doubled(into, i);
    }
  }

  ArrayPtr finish(const States& states) const override {
    Tallies tallies;
    ValueDecoder values(type_);
    for (size_t i = 0; i < states.size(); ++i) {
      const auto begin = static_cast<int32_t>(tallies.counts.size());
      for (Entry entry : totals(states.blob(i))) {
        values.read(entry.value);
        tallies.counts.push_back(entry.count);
      }
      tallies.groups.push_back({begin, to_int_exact(std::ssize(tallies.counts))});
    }
    tallies.values = values.finish();
    return finish_(tallies);
  }

 private:
  struct Entry {
    std::string_view value;
    int64_t count;
  };

  struct [[gnu::packed]] Header {
    int64_t count;
    uint32_t length;
  };

  static void append(std::string& log, Entry entry) {
    const Header header{entry.count, static_cast<uint32_t>(entry.value.size())};
    log.append(reinterpret_cast<const char*>(&header), sizeof header).append(entry.value);
  }

  // In the order in which the values were first seen.
  static std::vector<Entry> totals(std::string_view log) {
    std::vector<Entry> entries;
    std::unordered_map<std::string_view, size_t> positions;
    while (log.size() >= sizeof(Header)) {
      Header header{};
      log.copy(reinterpret_cast<char*>(&header), sizeof header);
      const std::string_view value = log.substr(sizeof header, header.length);
      log.remove_prefix(sizeof header + value.size());
      const auto [position, is_new] = positions.try_emplace(value, entries.size());
      if (is_new) entries.push_back({value, 0});
      entries[position->second].count += header.count;
    }
    return entries;
  }

  static void compact_if_doubled(const States& states, size_t i) {
    constexpr size_t kSlack = 256;
    auto& compacted_size = states.fixed<uint64_t>(i);
    if (states.blob(i).size() < 2 * compacted_size + kSlack) return;
    std::string log;
    for (const Entry entry : totals(states.blob(i))) append(log, entry);
    compacted_size = log.size();
    states.blob(i) = std::move(log);
  }

  DataType type_;
  Finish finish_;
};

BoundAggregate tally(std::vector<DataType> parameters, const DataType& result,
                     TallyAggregator::Finish finish) {
  const auto aggregator = std::make_shared<TallyAggregator>(parameters[0], std::move(finish));
  return make_aggregate("tally", std::move(parameters), result, aggregator);
}

BoundAggregate bind_list(const CallSite& call) {
  const DataType result = DataType::array(call.type(0), false);
  return make_aggregate("list", call.types(), result, std::make_shared<ListAggregator>(result), false);
}

BoundAggregate bind_joined(const CallSite& call) {
  const DataType type = call.string_or_binary(0);
  std::string delimiter;
  if (call.size() == 2) {
    const ArrayPtr given = call.constant(1, type);
    delimiter = Reader<std::string_view>(*given)[0];
  }
  return make_aggregate("joined", call.expect_all(type), type,
                        std::make_shared<JoiningAggregator>(type, std::move(delimiter)));
}

BoundAggregate bind_set(const CallSite& call) {
  if (!is_orderable(call.type(0)))
    throw call.mismatch("UNSUPPORTED_INPUT_TYPE", "The input of `collect_set` can't be a map.");
  const DataType result = DataType::array(call.type(0), false);
  BoundAggregate set = tally(call.types(), result, [result](const Tallies& tallies) {
    OffsetWriter out(std::ssize(tallies.groups));
    for (size_t i = 0; i < tallies.groups.size(); ++i) out.end_row(i, tallies.groups[i].end);
    return out.finish_arrays(result, tallies.values);
  });
  set.nullable = false;
  return set;
}

// Of equally frequent values it gives the least. Spark promises that only if its second argument asks.
BoundAggregate bind_mode(const CallSite& call) {
  call.require_orderable(call.type(0));
  if (call.size() == 2) call.constant_boolean(1);
  return tally(call.types(), call.type(0), [type = call.type(0)](const Tallies& tallies) {
    const Comparator compare = make_comparator(tallies.values, tallies.values);
    std::vector<Pick> modes;
    for (const Range group : tallies.groups) {
      int32_t best = group.begin;
      for (int32_t i = group.begin; i < group.end; ++i) {
        if (tallies.counts[i] > tallies.counts[best] ||
            (tallies.counts[i] == tallies.counts[best] && compare(i, best) < 0))
          best = i;
      }
      modes.push_back(group.size() == 0 ? Pick() : Pick{0, best});
    }
    return gather(type, tallies.values, modes);
  });
}

// Each value with the number of rows up to and with its own, in order.
using Distribution = std::vector<std::pair<double, int64_t>>;

double interpolate(const Distribution& distribution, double fraction) {
  const auto value_at = [&](double rank) {
    return std::ranges::upper_bound(distribution, static_cast<int64_t>(rank), {},
                                    &Distribution::value_type::second)
        ->first;
  };
  const double rank = static_cast<double>(distribution.back().second - 1) * fraction;
  const double lower = value_at(std::floor(rank));
  const double higher = value_at(std::ceil(rank));
  return lower == higher ? lower : (std::ceil(rank) - rank) * lower + (rank - std::floor(rank)) * higher;
}

// The first value with at least that share of the rows up to it.
double choose(const Distribution& distribution, double fraction) {
  const auto rank =
      static_cast<int64_t>(std::ceil(static_cast<double>(distribution.back().second) * fraction));
  return std::ranges::lower_bound(distribution, rank, {}, &Distribution::value_type::second)->first;
}

BoundAggregate percentiles(const CallSite& call, double (*percentile)(const Distribution&, double),
                           bool descending) {
  call.number(0);
  const Percentages asked = call.size() == 1 ? Percentages() : Percentages::of(call);
  std::vector<DataType> parameters = call.types();
  parameters[0] = kDouble;
  return tally(parameters, asked.result_type(kDouble), [=](const Tallies& tallies) {
    const Reader<double> values(*tallies.values);
    std::vector<double> results;
    std::vector<bool> has_rows;
    for (const Range group : tallies.groups) {
      has_rows.push_back(group.size() > 0);
      if (group.size() == 0) continue;
      Distribution distribution;
      for (int32_t i = group.begin; i < group.end; ++i)
        distribution.emplace_back(values[i], tallies.counts[i]);
      std::ranges::sort(distribution, is_less<double>, &Distribution::value_type::first);
      if (descending) std::ranges::reverse(distribution);
      for (size_t i = 1; i < distribution.size(); ++i) distribution[i].second += distribution[i - 1].second;
      for (const double fraction : asked.fractions) results.push_back(percentile(distribution, fraction));
    }
    return asked.results(kDouble, column_from(kDouble, results), has_rows);
  });
}

BoundAggregate bind_percentile(const CallSite& call) {
  if (call.size() == 3 && (!call.arguments[2].constant || call.constant_long(2) != 1))
    throw unsupported("The frequency argument of percentile");
  return percentiles(call, interpolate, false);
}

}  // namespace

void register_collections(FunctionTable& table) {
  table.aggregate({"collect_list", "array_agg"}, {1}, bind_list);
  table.aggregate({"collect_set"}, {1}, bind_set);
  table.aggregate({"mode"}, {1, 2}, bind_mode);
  table.aggregate({"median"}, {1}, bind_percentile);
  table.aggregate({"percentile"}, {2, 3}, bind_percentile);
  // The parser turns f(p) WITHIN GROUP (ORDER BY x) into f(x, p, descending).
  table.aggregate({"percentile_cont"}, {3}, [](const CallSite& call) {
    return percentiles(call, interpolate, call.constant_boolean(2));
  });
  table.aggregate({"percentile_disc"}, {3},
                  [](const CallSite& call) { return percentiles(call, choose, call.constant_boolean(2)); });
  table.aggregate({"listagg", "string_agg"}, {1, 2}, bind_joined);
}

}  // namespace headrace
