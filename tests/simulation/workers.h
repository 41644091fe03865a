#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "cluster/cluster.h"
#include "faults.h"

namespace headrace::simulation {

// The workers of one process, on a network of function calls. Each has faults of its own, so one can die at
// any call to its storage. A call between two may fail before or after its work, which loses a live worker.
class Workers {
 public:
  // `faults` are those of the process, and must outlive this.
  Workers(Faults& faults, bool is_calm, int64_t memory_limit);
  ~Workers();

  cluster::Cluster& cluster() { return *cluster_; }
  void resize();
  // Whether the workers' faults are a reason for this failure, and it names its cause.
  bool explain(const Error& failure) const;

 private:
  class Network;
  class Supply;
  struct Machine;

  std::string call(Faults& caller, const std::string& address, std::string_view request,
                   const std::stop_token& stop);
  // A cluster that had no worker left would wait for one, so replacements come up before that can happen.
  void bring_up_replacements();

  Faults& faults_;
  const bool is_calm_;
  const int64_t memory_limit_;
  cluster::Supply::Listen announce_;
  std::vector<std::string> asked_;                            // and not yet up
  std::map<std::string, std::unique_ptr<Machine>> machines_;  // by name, which is also the address
  std::set<std::string> lost_;
  std::unique_ptr<cluster::Cluster> cluster_;
};

}  // namespace headrace::simulation
