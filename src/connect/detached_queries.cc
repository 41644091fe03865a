#include "connect/detached_queries.h"

#include <arrow/util/base64.h>
#include <fmt/format.h>
#include <spark/connect/commands.pb.h>

#include "common/format_version.h"
#include "common/json.h"
#include "common/log.h"
#include "common/untrusted_json.h"
#include "connect/client.h"
#include "connect/deep_requests.h"
#include "connect/relations.h"
#include "connect/stream_commands.h"
#include "state/state_version.h"
#include "storage/path.h"

namespace headrace::connect {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kWarehouse = "spark.sql.warehouse.dir";

Error refusal(std::string_view reason) {
  return analysis_error("HEADRACE_CANNOT_DETACH",
                        fmt::format("A query with {} {}", DetachedQueries::kOption, reason));
}

}  // namespace

struct DetachedQueries::Record {
  static Record parse(const std::string& text, const std::string& path) {
    try {
      const Json json = parse_untrusted_json(text);
      check_format_version(json.at("formatVersion"), kFormatVersion, path);
      Record record{
          .database = json.at("database"), .user = json.at("user"), .settings = json.at("settings")};
      const std::string bytes = arrow::util::base64_decode(json.at("command").get<std::string>());
      if (json.at("checksum") != checksum(bytes)) throw damaged_file(path, "its checksum does not match.");
      google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                   bytes.size());
      input.SetRecursionLimit(kMostMessageLevels);
      if (!record.command.ParseFromCodedStream(&input)) throw damaged_file(path, "its command is malformed.");
      return record;
    } catch (const Json::exception& error) {
      throw damaged_file(path, error.what());
    }
  }

  std::string text() const {
    const std::string bytes = command.SerializeAsString();
    return to_text({{"formatVersion", kFormatVersion},
                    {"name", command.query_name()},
                    {"database", database},
                    {"user", user},
                    {"settings", settings},
                    {"checksum", checksum(bytes)},
                    {"command", arrow::util::base64_encode(bytes)}});
  }

  proto::WriteStreamOperationStart command;
  std::string database;
  std::string user;
  std::map<std::string, std::string> settings;  // those that differ from the server's
};

DetachedQueries::DetachedQueries(Clients& clients, Engine& engine)
    : clients_(clients),
      storage_(engine.runtime().storage),
      defaults_(engine.settings()),
      folder_(join_path(defaults_.text(kWarehouse), "_detached")) {}

StreamingQueryPtr DetachedQueries::start(const proto::WriteStreamOperationStart& command,
                                         const Client& client) {
  const std::optional<std::string> checkpoint = to_options(command.options()).get("checkpointLocation");
  if (!checkpoint) throw refusal("needs the option checkpointLocation, from which it resumes.");
  if (command.foreach_batch().python_function().command().starts_with("headrace-relay:"))
    throw refusal("cannot have a foreachBatch function that runs in the script's own process.");
  Record record{command, client.session->current_database(), client.user_id};
  const Settings settings = client.session->settings();
  for (const auto& [key, value] : settings.explicit_values()) {
    if (!defaults_.is_set(key) || defaults_.text(key) != value) record.settings[key] = value;
  }
  const std::string path = join_path(folder_, checksum(normalize_path(*checkpoint)) + ".json");
  StreamingQueryPtr query = launch(record, path);
  try {
    const std::scoped_lock lock(mutex_);
    if (!runs_.at(path).is_forgotten) storage_.put(path, record.text());
  } catch (...) {
    query->stop();
    throw;
  }
  return query;
}

void DetachedQueries::resume_all() {
  for (const std::string& name : storage_.list_names(folder_)) {
    const std::string path = join_path(folder_, name);
    try {
      if (const auto text = name.ends_with(".json") ? storage_.read(path) : std::nullopt)
        launch(Record::parse(*text, path), path);
    } catch (...) {
      log(LogLevel::kError,
          fmt::format("The detached query in {} cannot resume: {}", path, current_error().what()));
    }
  }
}

StreamingQueryPtr DetachedQueries::launch(const Record& record, const std::string& path) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [other_path, run] : runs_) {
    if (run.has_ended || (other_path != path && run.query->name() != record.command.query_name())) continue;
    throw refusal(
        fmt::format("is running already with this name or checkpoint. Its id is {}.", run.query->id()));
  }
  const ClientPtr client = clients_.open(random_uuid(), record.user);
  try {
    for (const auto& [key, value] : record.settings) client->session->set(key, value);
    client->session->use_database(record.database);
    StreamingQueryPtr query =
        start_query(record.command, *client, {},
                    [this, path](const std::optional<Error>& error) { note_end(path, !error); });
    runs_[path] = {query};
    return query;
  } catch (...) {
    clients_.close(client->session_id, /*allow_reopening=*/true);
    const Error error = current_error();
    const std::string& condition = error.condition();
    if (condition != "TABLE_OR_VIEW_NOT_FOUND" && condition != "UNRESOLVED_ROUTINE" &&
        condition != "DATA_SOURCE_NOT_FOUND" && condition != "HEADRACE_INVALID_PLAN")
      throw;
    throw refusal(fmt::format(
        "outlives its session, and so cannot use its temporary views, registered code or kept rows: {}",
        error.what()));
  }
}

void DetachedQueries::keep_records() {
  const std::scoped_lock lock(mutex_);
  keeps_records_ = true;
}

std::vector<StreamingQueryPtr> DetachedQueries::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<StreamingQueryPtr> queries;
  for (const Run& run : std::views::values(runs_)) {
    if (!run.is_forgotten) queries.push_back(run.query);
  }
  return queries;
}

StreamingQueryPtr DetachedQueries::find_run(const std::string& run_id) const {
  const std::scoped_lock lock(mutex_);
  for (const Run& run : std::views::values(runs_)) {
    if (run.query->run_id() == run_id) return run.query;
  }
  return nullptr;
}

void DetachedQueries::forget(const StreamingQuery& query) {
  const std::scoped_lock lock(mutex_);
  for (auto& [path, run] : runs_) {
    if (run.query.get() != &query) continue;
    storage_.remove(path);
    run.is_forgotten = true;
  }
}

void DetachedQueries::note_end(const std::string& path, bool is_clean) {
  const std::scoped_lock lock(mutex_);
  runs_.at(path).has_ended = true;
  try {
    if (is_clean && !keeps_records_) forget(*runs_.at(path).query);
  } catch (const Error& error) {
    log(LogLevel::kError,
        fmt::format("A detached query has ended, but will resume with the server: {}", error.what()));
  }
}

}  // namespace headrace::connect
