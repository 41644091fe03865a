// percentile_approx, by the summary of Greenwald and Khanna ("Space-efficient online computation of
// quantile summaries", 2001) with Spark's choices of when to insert, compress and merge.

#include <algorithm>
#include <cmath>

#include "functions/aggregate/fold.h"
#include "functions/aggregate/percentages.h"
#include "functions/coercion.h"
#include "functions/compare.h"
#include "functions/conversions.h"
#include "functions/families.h"
#include "functions/function_table.h"

namespace headrace {
namespace {

using enum TypeId;

template <class T>
std::vector<T> unpack(const std::string& bytes) {
  std::vector<T> items(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(T));
  return items;
}

class Summary {
 public:
  // Made of stored samples, and of values that were not yet inserted.
  Summary(const std::string& samples, const std::string& pending, double error)
      : samples_(unpack<Sample>(samples)), error_(error) {
    for (const Sample& sample : samples_) count_ += sample.gap;
    insert(unpack<double>(pending));
    compress();
  }

  bool empty() const { return samples_.empty(); }
  std::string pack() const {
    return {reinterpret_cast<const char*>(samples_.data()), samples_.size() * sizeof(Sample)};
  }

  // A sample that falls between two of the other summary's becomes as much less certain as those are.
  void merge(const Summary& other) {
    std::vector<Sample> merged;
    auto mine = samples_.cbegin();
    auto theirs = other.samples_.cbegin();
    while (mine != samples_.cend() && theirs != other.samples_.cend()) {
      if (mine->value < theirs->value) {
        merged.emplace_back(*mine++).uncertainty += theirs == other.samples_.cbegin() ? 0 : other.tolerance();
      } else {
        merged.emplace_back(*theirs++).uncertainty += mine == samples_.cbegin() ? 0 : tolerance();
      }
    }
    merged.insert(merged.end(), mine, samples_.cend());
    merged.insert(merged.end(), theirs, other.samples_.cend());
    samples_ = std::move(merged);
    count_ += other.count_;
    compress();
  }

  double quantile(double fraction) const {
    if (fraction <= error_) return samples_.front().value;
    if (fraction >= 1 - error_) return samples_.back().value;
    int64_t slack = 0;
    for (const Sample& sample : samples_) slack = std::max(slack, (sample.gap + sample.uncertainty) / 2);
    const auto rank = static_cast<int64_t>(std::ceil(fraction * static_cast<double>(count_)));
    int64_t least_rank = 0;
    for (const Sample& sample : samples_) {
      least_rank += sample.gap;
      if (least_rank + sample.uncertainty - slack <= rank && rank <= least_rank + slack) return sample.value;
    }
    return samples_.back().value;
  }

 private:
  struct Sample {
    double value;
    int64_t gap;          // its least possible rank, less that of the sample before
    int64_t uncertainty;  // how far its rank may be above its least
  };

  int64_t tolerance() const { return static_cast<int64_t>(2 * error_ * static_cast<double>(count_)); }

  void insert(std::vector<double> values) {
    std::ranges::sort(values, is_less<double>);
    std::vector<Sample> merged;
    auto old = samples_.cbegin();
    for (const double& value : values) {
      while (old != samples_.cend() && old->value <= value) merged.push_back(*old++);
      ++count_;
      const bool is_extreme = merged.empty() || (old == samples_.cend() && &value == &values.back());
      merged.push_back({value, 1, is_extreme ? 0 : tolerance()});
    }
    merged.insert(merged.end(), old, samples_.cend());
    samples_ = std::move(merged);
  }

  // From the top down, folds each sample into the one above it while the error allows. The least stays.
  void compress() {
    if (samples_.size() < 3) return;
    const double limit = 2 * error_ * static_cast<double>(count_);
    auto kept = samples_.end() - 1;
    for (auto next = kept - 1; next != samples_.begin(); --next) {
      if (static_cast<double>(next->gap + kept->gap + kept->uncertainty) < limit) {
        kept->gap += next->gap;
      } else {
        *--kept = *next;
      }
    }
    samples_.erase(samples_.begin() + 1, kept);
  }

  std::vector<Sample> samples_;
  double error_;
  int64_t count_ = 0;
};

// Times and intervals are summarised as the numbers that they are stored as.
DataType number_type_of(const DataType& type) {
  if (type.is_numeric()) return type;
  return type.is(kDate) || type.is(kYearMonthInterval) ? kInt : kLong;
}

ArrayPtr convert(const ArrayPtr& column, const DataType& from, const DataType& to) {
  const DataType source = number_type_of(from);
  const DataType target = number_type_of(to);
  const ArrayPtr numbers = relabel(column, source);
  return relabel(source == target ? numbers : make_conversion(source, target, CastMode::kLegacy, {})(numbers),
                 to);
}

// Its blobs are a summary's samples, and the doubles that came after them.
class QuantileSketch final : public Aggregator {
 public:
  QuantileSketch(DataType type, Percentages asked, double error)
      : type_(std::move(type)), asked_(std::move(asked)), error_(error) {}

  StateShape shape() const override { return {.blobs = 2}; }

  void update(const States& states, std::span<const ArrayPtr> arguments, RowIndices rows) const override {
    const ArrayPtr doubles = convert(arguments[0], type_, kDouble);
    const Reader<double> values(*doubles);
    for_each_present(arguments.first(1), rows, [&](size_t i, uint32_t row) {
      const double value = values[row];
      states.blob(i, kPending).append(reinterpret_cast<const char*>(&value), sizeof value);
      if (states.blob(i, kPending).size() >= kMostPendingBytes) store(states, i, summary_of(states, i));
    });
  }

  void merge(const States& into, const States& from) const override {
    for (size_t i = 0; i < into.size(); ++i) {
      into.blob(i, kPending) += from.blob(i, kPending);
      if (from.blob(i).empty() && into.blob(i, kPending).size() < kMostPendingBytes) continue;
      Summary merged = summary_of(into, i);
      merged.merge(Summary(from.blob(i), {}, error_));
      store(into, i, merged);
    }
  }

  ArrayPtr finish(const States& states) const override {
    std::vector<double> results;
    std::vector<bool> has_rows;
    for (size_t i = 0; i < states.size(); ++i) {
      const Summary summary = summary_of(states, i);
      has_rows.push_back(!summary.empty());
      if (summary.empty()) continue;
      for (const double fraction : asked_.fractions) results.push_back(summary.quantile(fraction));
    }
    return asked_.results(type_, convert(column_from(kDouble, results), kDouble, type_), has_rows);
  }

 private:
  static constexpr size_t kPending = 1;
  static constexpr size_t kMostPendingBytes = 50'000 * sizeof(double);

  Summary summary_of(const States& states, size_t i) const {
    return {states.blob(i), states.blob(i, kPending), error_};
  }

  static void store(const States& states, size_t i, const Summary& summary) {
    states.blob(i) = summary.pack();
    states.blob(i, kPending).clear();
  }

  DataType type_;
  Percentages asked_;
  double error_;
};

BoundAggregate bind_quantile_sketch(const CallSite& call) {
  const int64_t accuracy = call.size() == 3 ? call.constant_long(2) : 10'000;
  if (accuracy <= 0 || accuracy > INT32_MAX)
    throw call.mismatch("VALUE_OUT_OF_RANGE", "The accuracy must be between 1 and 2147483647.");
  std::vector<DataType> parameters = call.types();
  if (!is_datetime(call.type(0)) && !is_ansi_interval(call.type(0))) parameters[0] = call.number(0);
  const Percentages asked = Percentages::of(call);
  return make_aggregate(
      "quantile_sketch", parameters, asked.result_type(parameters[0]),
      std::make_shared<QuantileSketch>(parameters[0], asked, 1.0 / static_cast<double>(accuracy)));
}

}  // namespace

void register_quantile_sketch(FunctionTable& table) {
  table.aggregate({"percentile_approx", "approx_percentile"}, {2, 3}, bind_quantile_sketch);
}

}  // namespace headrace
