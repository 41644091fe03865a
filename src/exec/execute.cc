#include "exec/execute.h"

#include "common/cancellation.h"
#include "exec/physical_planner.h"

namespace headrace {
namespace {

OperatorPtr compile(const PlanPtr& plan, const Runtime& runtime) {
  return PhysicalPlanner(runtime.threads.concurrency()).build(*plan);
}

Execution begin(const Runtime& runtime, const std::stop_token& stop) {
  return {runtime, stop, runtime.clock.now(), 0};  // so that rand(seed) repeats from query to query
}

}  // namespace

std::vector<Batch> collect(const PlanPtr& plan, const Runtime& runtime, const std::stop_token& stop) {
  Execution execution = begin(runtime, stop);
  return gather(*compile(plan, runtime), execution);
}

void execute_into(const PlanPtr& plan, Writer& writer, const Runtime& runtime, const std::stop_token& stop) {
  Execution execution = begin(runtime, stop);
  compile(plan, runtime)->run(execution, [&](const Batch& batch, const Lane& lane) {
    writer.write(batch, lane);
  });
  writer.prepare();
  throw_if_cancelled(stop);
  writer.commit();
}

std::string explain_physical(const PlanPtr& plan, const Runtime& runtime) {
  return compile(plan, runtime)->explain();
}

}  // namespace headrace
