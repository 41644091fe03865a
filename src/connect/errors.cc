#include "connect/errors.h"

#include <algorithm>

#include <google/rpc/error_details.pb.h>
#include <google/rpc/status.pb.h>
#include <grpcpp/support/status.h>

#include "common/json.h"

namespace headrace::connect {
namespace {

struct SqlState {
  std::string_view condition;
  std::string_view state;
};

constexpr SqlState kSqlStates[] = {
#include "sql_states.inc"
};

// The classes by which the package delta-spark tells conflicts apart.
constexpr std::pair<std::string_view, std::string_view> kDeltaConflicts[] = {
    {"DELTA_PROTOCOL_CHANGED", "io.delta.exceptions.ProtocolChangedException"},
    {"DELTA_METADATA_CHANGED", "io.delta.exceptions.MetadataChangedException"},
    {"DELTA_CONCURRENT_TRANSACTION", "io.delta.exceptions.ConcurrentTransactionException"},
    {"DELTA_CONCURRENT_APPEND", "io.delta.exceptions.ConcurrentAppendException"},
    {"DELTA_CONCURRENT_DELETE_READ", "io.delta.exceptions.ConcurrentDeleteReadException"},
    {"DELTA_CONCURRENT_DELETE_DELETE", "io.delta.exceptions.ConcurrentDeleteDeleteException"},
};

std::string_view class_of(const Error& error) {
  if (error.condition().starts_with("INCONSISTENT_BEHAVIOR_CROSS_VERSION"))
    return "org.apache.spark.SparkUpgradeException";
  for (const auto& [condition, name] : kDeltaConflicts) {
    if (condition == error.condition()) return name;
  }
  return java_class(error.kind());
}

// The whole characters among the first `bytes` of valid UTF-8.
std::string beginning(std::string text, size_t bytes) {
  if (text.size() <= bytes) return text;
  while ((static_cast<unsigned char>(text[bytes]) & 0xC0) == 0x80) --bytes;
  text.resize(bytes);
  return text;
}

}  // namespace

std::string_view java_class(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kAnalysis:
      return "org.apache.spark.sql.AnalysisException";
    case ErrorKind::kParse:
      return "org.apache.spark.sql.catalyst.parser.ParseException";
    case ErrorKind::kArithmetic:
      return "java.lang.ArithmeticException";
    case ErrorKind::kArrayIndexOutOfBounds:
      return "java.lang.ArrayIndexOutOfBoundsException";
    case ErrorKind::kDateTime:
      return "java.time.DateTimeException";
    case ErrorKind::kNumberFormat:
      return "java.lang.NumberFormatException";
    case ErrorKind::kIllegalArgument:
      return "java.lang.IllegalArgumentException";
    case ErrorKind::kNoSuchElement:
      return "org.apache.spark.SparkNoSuchElementException";
    case ErrorKind::kUnsupported:
      return "java.lang.UnsupportedOperationException";
    case ErrorKind::kRuntime:
      return "org.apache.spark.SparkRuntimeException";
    case ErrorKind::kStreamingQuery:
      return "org.apache.spark.sql.streaming.StreamingQueryException";
    case ErrorKind::kPython:
      return "org.apache.spark.api.python.PythonException";
    case ErrorKind::kSpark:
      break;
  }
  return "org.apache.spark.SparkException";
}

std::string as_utf8(std::string_view text) { return Json::parse(to_text(Json(text))); }

grpc::Status to_status(const Error& error, const std::function<std::string(const Error&)>& keep) {
  // A status travels in headers, which clients limit to 8 KB. Its message goes twice, once percent-encoded.
  static constexpr size_t kMostBytes = 1024;
  // It is measured as UTF-8, in which a stray byte becomes three.
  const std::string whole = as_utf8(error.what());
  const std::string message = beginning(whole, kMostBytes);
  const std::string parameters = to_text(Json(error.parameters()));

  google::rpc::ErrorInfo info;
  const std::string_view name = class_of(error);
  info.set_reason(name);
  info.set_domain("org.apache.spark");
  auto& metadata = *info.mutable_metadata();
  metadata["classes"] = to_text(Json::array({name}));
  metadata["errorClass"] = error.condition();
  const std::string_view main_condition =
      std::string_view(error.condition()).substr(0, error.condition().find('.'));
  if (const auto* known = std::ranges::find(kSqlStates, main_condition, &SqlState::condition);
      known != std::end(kSqlStates)) {
    metadata["sqlState"] = std::string(known->state);
  }
  metadata["messageParameters"] = parameters.size() <= kMostBytes ? parameters : "{}";
  if (whole.size() > kMostBytes || parameters.size() > kMostBytes) {
    if (std::string id = keep(error); !id.empty()) {
      metadata["errorId"] = std::move(id);
    }
  }

  // Always INTERNAL, as in Spark: clients retry some other codes for minutes.
  google::rpc::Status details;
  details.set_code(grpc::StatusCode::INTERNAL);
  details.set_message(message);
  details.add_details()->PackFrom(info);
  return {grpc::StatusCode::INTERNAL, message, details.SerializeAsString()};
}

}  // namespace headrace::connect
