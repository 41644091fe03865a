#include "spark_checkpoint/spark_operators.h"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>

#include "common/untrusted_json.h"
#include "spark_checkpoint/spark_files.h"
#include "storage/path.h"
#include "types/type_json.h"

namespace headrace::spark {
namespace {

constexpr std::string_view kAggregate = "stateStoreSave";
constexpr std::string_view kSessions = "sessionWindowStateStoreSaveExec";
constexpr std::string_view kDedupe = "dedupe";
constexpr std::string_view kDedupeWithinWatermark = "dedupeWithinWatermark";
constexpr std::string_view kLimit = "globalLimit";
constexpr std::string_view kJoin = "symmetricHashJoin";
constexpr std::array kImportable = {kAggregate, kSessions, kDedupe, kDedupeWithinWatermark, kLimit, kJoin};

// A join's other two stores only count these rows.
constexpr std::array kJoinStores = {"left-keyWithIndexToValue", "right-keyWithIndexToValue"};

std::string_view take_text(std::string_view& bytes) {
  return take_exactly(bytes, take_big_endian<uint16_t>(bytes));
}

// Java writes each half of a surrogate pair as a character of its own, which JSON takes only as an escape.
std::string with_escaped_surrogates(std::string_view text) {
  std::string json;
  while (!text.empty()) {
    if (text.size() >= 3 && text[0] == '\xed' && (text[1] & 0x20) != 0) {
      json += fmt::format("\\u{:04x}", 0xd000 | (text[1] & 0x3f) << 6 | (text[2] & 0x3f));
      text.remove_prefix(3);
    } else {
      json += take_bytes(text, 1);
    }
  }
  return json;
}

// From version 2 a schema is cut into pieces, which follow their number.
Schema take_schema(std::string_view& bytes, bool has_pieces) {
  std::string text;
  for (int32_t left = has_pieces ? take_big_endian<int32_t>(bytes) : 1; left > 0; --left)
    text += take_text(bytes);
  try {
    return type_from_json(parse_untrusted_json(with_escaped_surrogates(text))).fields();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnsupported) throw;
    throw MalformedBytes(error.what());
  }
}

StoreSchema read_schema(Storage& storage, const std::string& operator_folder, const std::string& store) {
  const std::string path =
      fmt::format("{}/0/{}{}_metadata/schema", operator_folder, store, store.empty() ? "" : "/");
  return blaming(path, [&] {
    const std::string content = read_required(storage, path);
    std::string_view bytes = content;
    const std::string_view version = take_text(bytes);
    if (version != "v1" && version != "v2") throw MalformedBytes("it is not a schema of version 1 or 2.");
    StoreSchema schema{store, take_schema(bytes, version == "v2")};
    schema.value = take_schema(bytes, version == "v2");
    return schema;
  });
}

// Spark 3.5 records none.
std::optional<std::string> recorded_name(Storage& storage, const std::string& folder) {
  const std::vector<int64_t> batches = numbered_children(storage, folder + "/_metadata/v2");
  const std::string path = batches.empty() ? folder + "/_metadata/metadata"
                                           : fmt::format("{}/_metadata/v2/{}", folder, batches.back());
  return storage.read(path).transform([&](const std::string& text) {
    return blaming(path, [&] {
      return parse_log_json(log_lines(text)[1]).at("operatorInfo").at("operatorName").get<std::string>();
    });
  });
}

bool is_only(const Schema& columns, std::string_view name, TypeId type) {
  return columns.size() == 1 && columns[0].name == name && columns[0].type.is(type);
}

std::string_view inferred_name(const StoreSchema& store) {
  if (is_only(store.value, "__dummy__", TypeId::kNull)) return kDedupe;
  if (is_only(store.value, "expiresAtMicros", TypeId::kLong)) return kDedupeWithinWatermark;
  if (is_only(store.key, "key", TypeId::kNull) && is_only(store.value, "value", TypeId::kLong)) return kLimit;
  if (!store.key.empty() && store.key.back().name == "sessionStartTime") return kSessions;
  if (!store.value.empty() && store.value.front().name == "groupState")
    return "flatMapGroupsWithState or applyInPandasWithState";
  return kAggregate;
}

// Spark's first formats were not logged.
std::string state_format(const Logs& logs, std::string_view kind) {
  const std::string key = fmt::format("spark.sql.streaming.{}.stateFormatVersion", kind);
  std::string format = logs.setting(key, "1");
  if (format != "1" && format != "2")
    throw unsupported(fmt::format("Importing state with {}={}", key, format));
  return format;
}

void choose_columns(std::string_view name, const Logs& logs, const std::string& folder, StoreSchema& store) {
  const bool value_has_key =
      name == kSessions || (name == kAggregate && state_format(logs, "aggregation") == "1");
  store.takes_key = !value_has_key && name != kLimit && name != kJoin;
  store.takes_value = name != kDedupe;
  store.lacks_matched = name == kJoin && state_format(logs, "join") == "1";

  ImportedStore& imported = store.imported;
  if (store.takes_key) imported.key = store.key;
  if (store.takes_value) imported.value = store.value;
  if (store.lacks_matched) imported.value.push_back({"matched", TypeId::kBoolean});
  const bool is_sound = name == kJoin
                            ? !imported.value.empty() && imported.value.back().type.is(TypeId::kBoolean)
                            : (name == kDedupe || name == inferred_name(store)) &&
                                  (!value_has_key || store.value.size() >= store.key.size());
  if (!is_sound) throw damaged_file(folder, fmt::format("its schema is not that of {}.", name));
  if (!value_has_key) return;
  const auto first_buffer = store.value.begin() + std::ssize(store.key);
  imported = {{store.value.begin(), first_buffer}, {first_buffer, store.value.end()}};
}

StoredOperator read_operator(Storage& storage, const std::string& folder, const Logs& logs) {
  const auto refuse_unless_importable = [&](std::string_view name) {
    if (!std::ranges::contains(kImportable, name))
      throw unsupported(fmt::format("Importing the state of {}, in {},", name, folder));
  };
  std::optional<std::string> name = recorded_name(storage, folder);
  if (!name && !storage.list_names(fmt::format("{}/0/{}", folder, kJoinStores[0])).empty()) name = kJoin;
  if (name) refuse_unless_importable(*name);

  StoredOperator stored{folder};
  if (name == kJoin) {
    state_format(logs, "join");
    for (const char* store : kJoinStores) stored.stores.push_back(read_schema(storage, folder, store));
  } else {
    stored.stores.push_back(read_schema(storage, folder, ""));
  }
  stored.name = name.value_or(std::string(inferred_name(stored.stores[0])));
  refuse_unless_importable(stored.name);
  for (StoreSchema& store : stored.stores) choose_columns(stored.name, logs, folder, store);
  const bool is_global = stored.name == kLimit || stored.stores[0].key.empty();
  stored.partitions = is_global ? 1 : logs.progress.committed->partitions();
  const std::vector<int64_t> partitions = numbered_children(storage, folder);
  if (!partitions.empty() && partitions.back() >= stored.partitions)
    throw damaged_file(folder, fmt::format("it has more than the {} partitions that the offset log says.",
                                           stored.partitions));
  return stored;
}

}  // namespace

void StoreSchema::transcode(std::string_view key_row, std::string_view value_row, std::string& out) const {
  if (takes_key) transcode_unsafe_row(key, key_row, out);
  if (takes_value) transcode_unsafe_row(value, value_row, out);
  if (!lacks_matched) return;
  out.push_back(1);
  append_raw(out, int64_t{0});
}

std::vector<StoredOperator> find_operators(Storage& storage, const std::string& checkpoint,
                                           const Logs& logs) {
  const std::vector<int64_t> ids = numbered_children(storage, join_path(checkpoint, "state"));
  std::vector<StoredOperator> operators;
  for (int64_t id = 0; !ids.empty() && id <= ids.back(); ++id)
    operators.push_back(read_operator(storage, fmt::format("{}/state/{}", checkpoint, id), logs));
  return operators;
}

}  // namespace headrace::spark
