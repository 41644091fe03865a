#include "targets.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include <fmt/format.h>

#include "common/error.h"
#include "common/log.h"

namespace headrace::fuzz {
namespace {

constexpr Target kTargets[] = {
    {"sql", parse_sql, [] { return read_corpus("sql"); }},
    {"types", parse_type, [] { return read_corpus("types"); }},
    {"datetime", parse_datetime, [] { return read_corpus("datetime"); }},
    {"functions", parse_by_function, [] { return read_corpus("functions"); }},
    {"jaas", parse_jaas, [] { return read_corpus("jaas"); }},
    {"csv", parse_csv, [] { return read_corpus("csv"); }},
    {"json", parse_json, [] { return read_corpus("json"); }},
    {"parquet", parse_parquet, parquet_seeds},
    {"delta_log", parse_delta_log, [] { return read_corpus("delta_log"); }},
    {"delta_checkpoint", parse_delta_checkpoint, delta_checkpoint_seeds},
    {"deletion_vector", parse_deletion_vector, deletion_vector_seeds},
    {"snappy", parse_snappy, snappy_seeds},
    {"checkpoint", parse_checkpoint, checkpoint_seeds},
    {"spark_checkpoint", parse_spark_checkpoint, spark_checkpoint_seeds},
    {"connect_plan", parse_connect_plan, connect_plan_seeds},
};

std::string unescape(std::string_view line) {
  std::string bytes;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line.substr(i).starts_with("\\n")) {
      bytes += '\n';
      i += 1;
    } else if (line.substr(i).starts_with("\\x")) {
      bytes += static_cast<char>(std::stoi(std::string(line.substr(i + 2, 2)), nullptr, 16));
      i += 3;
    } else {
      bytes += line[i];
    }
  }
  return bytes;
}

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target* find_target(std::string_view name) {
  const Target* found = std::ranges::find(kTargets, name, &Target::name);
  return found == std::end(kTargets) ? nullptr : found;
}

bool try_input(const Target& target, std::string_view input) {
  set_log_level(LogLevel::kOff);
  try {
    target.parse(input);
    return true;
  } catch (...) {
    // An error may quote its cause, as a stream's does. It may also quote the input, and libFuzzer learns
    // words.
    const Error error = current_error();
    const bool has_internal_cause =
        std::string_view(error.what()).contains("[INTERNAL_ERROR]") && !input.contains("INTERNAL_ERROR");
    if (error.condition() != "INTERNAL_ERROR" && !has_internal_cause) return false;
    fmt::println(stderr, "{}", error.what());
    std::abort();
  }
}

std::vector<std::string> read_corpus(std::string_view name) {
  const std::string path = fmt::format("{}/{}.txt", CORPUS_FOLDER, name);
  std::ifstream file(path);
  if (!file) throw io_error(fmt::format("Cannot read {}.", path));
  std::vector<std::string> seeds;
  for (std::string line; std::getline(file, line);) seeds.push_back(unescape(line));
  return seeds;
}

}  // namespace headrace::fuzz
