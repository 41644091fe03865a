#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace headrace {

// Which of Spark's exception classes a client sees.
enum class ErrorKind {
  kAnalysis,
  kParse,
  kArithmetic,
  kArrayIndexOutOfBounds,
  kDateTime,
  kNumberFormat,
  kIllegalArgument,
  kNoSuchElement,
  kUnsupported,
  kRuntime,
  kStreamingQuery,
  kPython,
  kSpark,  // a plain SparkException: I/O, damaged files, cancellation, internal faults
};

// Every failure in Headrace is thrown as an Error. what() is "[CONDITION] message".
class Error : public std::runtime_error {
 public:
  using Parameters = std::map<std::string, std::string>;

  // `condition` is Spark's name for the failure, or starts with HEADRACE_ where Spark has none.
  Error(ErrorKind kind, std::string condition, std::string_view message, Parameters parameters = {});

  ErrorKind kind() const { return kind_; }
  const std::string& condition() const { return condition_; }
  const Parameters& parameters() const { return parameters_; }

 private:
  ErrorKind kind_;
  std::string condition_;
  Parameters parameters_;
};

Error analysis_error(std::string condition, std::string_view message, Error::Parameters parameters = {});

// Refuses, by name, something that Spark has and Headrace lacks: "<feature> is not supported".
Error unsupported(std::string_view feature);

// A broken invariant: a fault in Headrace, not in its input.
Error internal_error(std::string_view message);

Error io_error(std::string_view message);

// A stored file whose content cannot be trusted.
Error damaged_file(std::string_view path, std::string_view cause);

// The exception being handled, as an Error. Call it only inside a catch block.
Error current_error();

}  // namespace headrace
