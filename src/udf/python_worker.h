#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "common/json.h"
#include "udf/child_process.h"

namespace headrace {

// A Python process that answers each request, a line of JSON, with one of its own. python/headrace/channel.py
// is the other end. Not thread-safe.
class PythonWorker {
 public:
  // A request to `stop` ends any call, then or later, with OPERATION_CANCELED.
  PythonWorker(const std::string& module, std::stop_token stop);
  // Lets an idle worker end by itself, so that its files are flushed. A busy one is killed.
  ~PythonWorker();

  // `payload` follows the request as raw bytes. Throws if the worker dies.
  Json call(Json request, std::string_view payload = {});

 private:
  void send(std::string_view bytes);
  std::string receive_line();
  [[noreturn]] void fail();

  ChildProcess process_;
  std::stop_token stop_;
  bool is_busy_ = false;
};

}  // namespace headrace
