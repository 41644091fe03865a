#include "streaming/operators/join_buffer.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace headrace {
namespace {

constexpr size_t kChunkBytes = 4096;

// An item of the list in a key's first chunk, which is in order of `start`. A chunk's times run from its
// start up to and including the next one's, so that rows with one time can fill several.
struct Listed {
  int64_t start;
  int64_t number;
};

size_t length(const std::string& list) { return list.size() / sizeof(Listed); }
Listed item(const std::string& list, size_t index) { return load<Listed>(&list[index * sizeof(Listed)]); }

// Chunks have positions: 0 for the first, and i + 1 for item i. This is the last one whose start passes the
// test.
template <class Test>
size_t last_position(const std::string& list, const Test& test) {
  const auto indices = std::views::iota(size_t{0}, length(list));
  return std::ranges::partition_point(indices, [&](size_t i) { return test(item(list, i).start); }) -
         indices.begin();
}

// In a chunk a row is its time, a byte that says whether it has matched, and its values after their length.
struct Stored {
  int64_t time;
  std::string_view matched;
  std::string_view values;
  std::string_view whole;
};

template <class Visit>
void for_each_stored(std::string_view rows, const Visit& visit) {
  while (!rows.empty()) {
    const char* begin = rows.begin();
    const auto time = take_raw<int64_t>(rows);
    const std::string_view matched = take_bytes(rows, 1);
    const std::string_view values = take_sized(rows);
    visit(Stored{time, matched, values, {begin, values.end()}});
  }
}

}  // namespace

KeyLayout JoinBuffer::chunk_keys(KeyLayout join_keys) {
  join_keys.types.emplace_back(TypeId::kLong);
  join_keys.has_suffix = true;
  return join_keys;
}

std::vector<std::string_view> JoinBuffer::values_in(std::string_view rows) {
  std::vector<std::string_view> values;
  for_each_stored(rows, [&](const Stored& row) { values.push_back(row.values); });
  return values;
}

Row JoinBuffer::chunk(Row sibling, int64_t number) {
  key_.clear();
  key_.append_with_suffix(keys_, key_prefix(shard_.table().key(sibling)), number);
  shard_.find(key_, std::array{0U}, found_);
  if (found_[0] == nullptr) throw internal_error("A chunk of a join's state is missing.");
  return found_[0];
}

void JoinBuffer::add(Row first, int64_t time, bool matched, std::string_view values) {
  const std::string& list = list_of(first);
  const size_t position = last_position(list, [&](int64_t start) { return start <= time; });
  Row target = position == 0 ? first : chunk(first, item(list, position - 1).number);
  shard_.change(target);
  std::string& rows = rows_of(target);
  const bool was_empty = rows.empty();
  if (was_empty) rows.reserve(sizeof time + 1 + varint_size(values.size()) + values.size());
  append_raw(rows, time);
  rows.push_back(static_cast<char>(matched));
  append_sized(rows, values);
  if (was_empty || time < shard_.expiry(target)) shard_.set_expiry(target, time);
  if (!was_empty && rows.size() > kChunkBytes) split(first, position, target);
}

// Moves the later half of a chunk's rows to a new one.
void JoinBuffer::split(Row first, size_t position, Row full) {
  const std::string all = std::exchange(rows_of(full), {});
  std::vector<Stored> stored;
  for_each_stored(all, [&](const Stored& row) { stored.push_back(row); });
  std::ranges::stable_sort(stored, {}, &Stored::time);

  const size_t half = stored.size() / 2;
  const Listed listed{stored[half].time, load<int64_t>(first) + 1};
  store(first, listed.number);
  list_of(first).insert(position * sizeof listed, reinterpret_cast<const char*>(&listed), sizeof listed);
  key_.clear();
  key_.append_with_suffix(keys_, key_prefix(shard_.table().key(first)), listed.number);
  shard_.upsert(key_, std::array{0U}, found_);
  Row later = found_[0];

  for (size_t i = 0; i < stored.size(); ++i) rows_of(i < half ? full : later).append(stored[i].whole);
  reschedule(full);
  reschedule(later);
}

void JoinBuffer::find(Row first, TimeRange range, std::vector<Entry>& entries, bool one_is_enough) {
  const size_t before = entries.size();
  const std::string& list = list_of(first);
  const size_t last = last_position(list, [&](int64_t start) { return start <= range.last; });
  for (size_t position = last_position(list, [&](int64_t start) { return start < range.first; });
       position <= last; ++position) {
    Row holder = position == 0 ? first : chunk(first, item(list, position - 1).number);
    std::string& rows = rows_of(holder);
    for_each_stored(rows, [&](const Stored& row) {
      if (row.time < range.first || row.time > range.last) return;
      entries.push_back({holder, &rows[row.matched.begin() - rows.data()], row.values});
    });
    if (one_is_enough && entries.size() > before) return entries.resize(before + 1);
  }
}

void JoinBuffer::mark_matched(const Entry& entry) {
  if (*entry.matched != 0) return;
  shard_.change(entry.chunk);
  *entry.matched = 1;
}

void JoinBuffer::evict(Row expired, int64_t cutoff,
                       const std::function<void(bool, std::string_view)>& removed) {
  shard_.change(expired);
  std::string kept;
  for_each_stored(rows_of(expired), [&](const Stored& row) {
    if (row.time > cutoff) {
      kept.append(row.whole);
    } else {
      removed(row.matched[0] != 0, row.values);
    }
  });
  rows_of(expired).swap(kept);
  reschedule(expired);
  erase_if_empty(expired);
}

void JoinBuffer::reschedule(Row changed) {
  int64_t earliest = kNever;
  for_each_stored(rows_of(changed), [&](const Stored& row) { earliest = std::min(earliest, row.time); });
  shard_.set_expiry(changed, earliest);
}

// A first chunk stays for as long as it lists others.
void JoinBuffer::erase_if_empty(Row emptied) {
  if (!rows_of(emptied).empty() || !list_of(emptied).empty()) return;
  if (const int64_t number = key_suffix(shard_.table().key(emptied)); number != 0) {
    Row first = chunk(emptied, 0);
    shard_.change(first);
    std::string& list = list_of(first);
    size_t index = 0;
    while (index < length(list) && item(list, index).number != number) ++index;
    list.erase(index * sizeof(Listed), sizeof(Listed));
    erase_if_empty(first);
  }
  shard_.erase(emptied);
}

}  // namespace headrace
