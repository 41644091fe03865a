#pragma once

#include <memory>
#include <string>

#include "cluster/transport.h"
#include "exec/runtime.h"

namespace headrace::cluster {

// Runs the tasks of a coordinator's queries, on threads of its own, for as long as it lives. It commits and
// deletes nothing, so one that was given up for lost can do no harm.
class Worker {
 public:
  Worker(const Runtime& runtime, Transport& transport, const std::string& host, bool has_threads = true);
  ~Worker();

  std::string address() const;

 private:
  class Host;
  std::unique_ptr<Host> host_;
};

}  // namespace headrace::cluster
