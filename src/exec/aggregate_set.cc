#include "exec/aggregate_set.h"

#include <algorithm>

#include <arrow/array.h>

#include "common/bytes.h"

namespace headrace {
namespace {

bool is_true(const arrow::Array& mask, uint32_t row) {
  return mask.IsValid(row) && static_cast<const arrow::BooleanArray&>(mask).Value(row);
}

bool is_first_sight(std::optional<RowTable>& seen, Row group, std::span<const ArrayPtr> arguments,
                    uint32_t row, std::string& key) {
  static const KeyLayout any_bytes{{TypeId::kBinary}};
  if (!seen) seen.emplace(any_bytes, StateShape{});
  key.clear();
  append_raw(key, reinterpret_cast<uintptr_t>(group));
  for (const ArrayPtr& argument : arguments) encode_value(*argument, row, Fidelity::kNormalized, key);
  const size_t before = seen->size();
  seen->upsert(key, any_bytes.hash(key));
  return seen->size() > before;
}

}  // namespace

AggregateSet::AggregateSet(const std::vector<AggregateCall>& calls) {
  for (const AggregateCall& call : calls) {
    const StateShape own = call.function->aggregator->shape();
    members_.push_back(
        {call, inputs_.size(), shape_.fixed_bytes, shape_.blobs * uint32_t{sizeof(std::string)}});
    shape_.fixed_bytes += own.fixed_bytes;
    shape_.blobs += own.blobs;
    inputs_.append_range(call.arguments);
    if (call.filter) inputs_.push_back(call.filter);
  }
  for (Member& member : members_) member.blob_offset += shape_.fixed_bytes;
}

std::vector<std::string> AggregateSet::state_names() const {
  std::vector<std::string> names;
  names.reserve(members_.size());
  for (const Member& member : members_) names.push_back(member.call.function->state_name);
  return names;
}

bool AggregateSet::has_distinct() const {
  return std::ranges::any_of(members_, [](const Member& member) { return member.call.distinct; });
}

void AggregateSet::update(std::span<const Row> rows, std::span<const ArrayPtr> inputs, RowIndices which,
                          SeenValues* seen) const {
  for (size_t index = 0; index < members_.size(); ++index) {
    const Member& member = members_[index];
    const auto arguments = inputs.subspan(member.first_input, member.call.arguments.size());
    if (!member.call.filter && !member.call.distinct) {
      member.aggregator().update(member.states(rows), arguments, which);
      continue;
    }
    if (member.call.distinct) {
      if (seen == nullptr) throw unsupported("A DISTINCT aggregate over sessions");
      seen->resize(members_.size());
    }
    std::vector<Row> kept_rows;
    std::vector<uint32_t> kept;
    std::string key;
    for (size_t i = 0; i < which.size(); ++i) {
      if (member.call.filter && !is_true(*inputs[member.first_input + arguments.size()], which[i])) continue;
      if (member.call.distinct && !is_first_sight((*seen)[index], rows[i], arguments, which[i], key))
        continue;
      kept_rows.push_back(rows[i]);
      kept.push_back(which[i]);
    }
    member.aggregator().update(member.states(kept_rows), arguments, kept);
  }
}

void AggregateSet::merge(std::span<const Row> into, std::span<const Row> from) const {
  for (const Member& member : members_) member.aggregator().merge(member.states(into), member.states(from));
}

void AggregateSet::finish(std::span<const Row> rows, std::vector<ArrayPtr>& columns) const {
  for (const Member& member : members_) columns.push_back(member.aggregator().finish(member.states(rows)));
}

}  // namespace headrace
