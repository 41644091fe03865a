#pragma once

#include <functional>
#include <optional>

#include "common/error.h"
#include "session/session.h"
#include "workload.h"
#include "world.h"

namespace headrace::simulation {

// One life of a server, on one thread, so that the order of its calls is fixed.
class Process {
 public:
  Process(World& world, Storage& storage, Settings settings, int64_t memory_limit = INT64_MAX,
          cluster::Cluster* cluster = nullptr);
  ~Process();

  void write_input(const Workload& workload, const Events& file);
  // What a reader of the sink sees.
  Rows read_output(const Workload& workload);

  // Runs the query until it ends or fails. Whenever it sleeps, `on_sleep` is called, and returns whether the
  // query is to go on. Returns the failure, if any.
  std::optional<Error> run(const Workload& workload, Trigger trigger,
                           const std::function<bool(StreamingQuery&)>& on_sleep);

 private:
  class SimulatedClock;

  QueryPtr open_input(const Workload& workload);

  std::unique_ptr<SimulatedClock> clock_;
  ThreadPool threads_{1};
  MemoryBudget memory_;
  Runtime runtime_;
  Catalog catalog_;
  Session session_;
};

}  // namespace headrace::simulation
