#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::fuzz {

// A parser under test. Whatever the input, it must return, or throw an Error that is not an internal one.
struct Target {
  std::string_view name;
  void (*parse)(std::string_view input);
  std::vector<std::string> (*seeds)();
};

std::span<const Target> all_targets();
// Null if there is none.
const Target* find_target(std::string_view name);

// Returns whether the input was accepted. On a finding it prints the cause and aborts, as libFuzzer expects.
bool try_input(const Target& target, std::string_view input);

// The lines of corpus/NAME.txt, in which \n and \xHH stand for bytes.
std::vector<std::string> read_corpus(std::string_view name);

// Of text (text_targets.cc).
void parse_sql(std::string_view input);
void parse_type(std::string_view input);
void parse_datetime(std::string_view input);
void parse_by_function(std::string_view input);
void parse_jaas(std::string_view input);

// Of files (file_targets.cc).
void parse_csv(std::string_view input);
void parse_json(std::string_view input);
void parse_parquet(std::string_view input);
std::vector<std::string> parquet_seeds();
void parse_delta_log(std::string_view input);
void parse_delta_checkpoint(std::string_view input);
std::vector<std::string> delta_checkpoint_seeds();
void parse_deletion_vector(std::string_view input);
std::vector<std::string> deletion_vector_seeds();
void parse_snappy(std::string_view input);
std::vector<std::string> snappy_seeds();
void parse_checkpoint(std::string_view input);
std::vector<std::string> checkpoint_seeds();

// Of Spark's checkpoints (import_target.cc).
void parse_spark_checkpoint(std::string_view input);
std::vector<std::string> spark_checkpoint_seeds();

// Of requests (connect_target.cc).
void parse_connect_plan(std::string_view input);
std::vector<std::string> connect_plan_seeds();

}  // namespace headrace::fuzz
