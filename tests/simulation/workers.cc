#include "workers.h"

#include <ranges>

#include "cluster/worker.h"
#include "faulty_storage.h"

namespace headrace::simulation {
namespace {

constexpr std::string_view kInstances = "spark.executor.instances";
constexpr int64_t kFewestWorkers = 2;
constexpr int64_t kMostWorkers = 4;

class WorldClock final : public Clock {
 public:
  explicit WorldClock(World& world) : world_(world) {}

  Instant now() const override { return world_.now; }
  void sleep_until(Instant deadline, std::stop_token /*stop*/) override {
    world_.now = std::max(world_.now, deadline);
  }

 private:
  World& world_;
};

class FunctionLink final : public cluster::Link {
 public:
  explicit FunctionLink(cluster::Handler send) : send_(std::move(send)) {}

  std::string call(std::string request, const std::stop_token& stop) override { return send_(request, stop); }

 private:
  cluster::Handler send_;
};

class NamedListener final : public cluster::Listener {
 public:
  explicit NamedListener(std::string name) : name_(std::move(name)) {}

  std::string address() const override { return name_; }

 private:
  std::string name_;
};

}  // namespace

// As one process or worker sees it.
class Workers::Network final : public cluster::Transport {
 public:
  Network(Workers& workers, Faults& own_faults) : workers_(workers), own_faults_(own_faults) {}

  std::unique_ptr<cluster::Listener> listen(const std::string& host, cluster::Handler handler) override {
    handler_ = std::move(handler);
    return std::make_unique<NamedListener>(host);
  }

  std::shared_ptr<cluster::Link> connect(const std::string& address) override {
    return std::make_shared<FunctionLink>(
        std::bind_front(&Workers::call, &workers_, std::ref(own_faults_), address));
  }

  const cluster::Handler& handler() const { return handler_; }

 private:
  Workers& workers_;
  Faults& own_faults_;
  cluster::Handler handler_;
};

struct Workers::Machine {
  Machine(Workers& workers, World& world, const std::string& name)
      : faults(world, name, workers.is_calm_ || world.dice.one_in(2)),
        storage(make_faulty_storage(faults)),
        clock(world),
        memory(workers.memory_limit_),
        runtime{*storage, clock, threads, memory, world.scratch},
        network(workers, faults),
        worker(runtime, network, name, /*has_threads=*/false) {}

  Faults faults;
  std::unique_ptr<Storage> storage;
  WorldClock clock;
  ThreadPool threads{1};
  MemoryBudget memory;
  Runtime runtime;
  Network network;
  cluster::Worker worker;
  bool is_stopped = false;
};

class Workers::Supply final : public cluster::Supply {
 public:
  explicit Supply(Workers& workers) : workers_(workers) {}

  void start(const std::string& worker) override { workers_.asked_.push_back(worker); }

  void stop(const std::string& worker) override {
    if (std::erase(workers_.asked_, worker) == 0) workers_.machines_.at(worker)->is_stopped = true;
  }

 private:
  Workers& workers_;
};

Workers::Workers(Faults& faults, bool is_calm, int64_t memory_limit)
    : faults_(faults), is_calm_(is_calm), memory_limit_(memory_limit) {
  Settings settings;
  settings.set("spark.scheduler.maxRegisteredResourcesWaitingTime", "0s");
  settings.set(kInstances, std::to_string(faults.world().dice.between(kFewestWorkers, kMostWorkers)));
  const auto make_supply = [this](cluster::Supply::Listen listen) {
    announce_ = std::move(listen);
    return std::make_unique<Supply>(*this);
  };
  cluster_ = std::make_unique<cluster::Cluster>(settings, std::make_unique<Network>(*this, faults),
                                                make_supply, /*has_threads=*/false);
  bring_up_replacements();
}

Workers::~Workers() = default;

void Workers::resize() {
  faults_.world().record("change of workers");
  cluster_->configure(kInstances, std::to_string(faults_.world().dice.between(kFewestWorkers, kMostWorkers)));
}

bool Workers::explain(const Error& failure) const {
  if (std::string_view(failure.what()).contains("HEADRACE_TOO_MANY_LOST_WORKERS"))
    return std::ssize(lost_) >= Settings().integer("spark.task.maxFailures");
  const bool is_conflict = std::string_view(failure.what()).contains("CONCURRENT");
  return std::ranges::any_of(std::views::values(machines_), [&](const auto& machine) {
    return machine->faults.is_named_by(failure) || (machine->faults.has_rival() && is_conflict);
  });
}

void Workers::bring_up_replacements() {
  World& world = faults_.world();
  const auto up = std::ranges::count_if(std::views::values(machines_),
                                        [](const auto& machine) { return !machine->is_stopped; });
  if (asked_.empty() || (up >= kFewestWorkers && !world.dice.one_in(4))) return;
  for (const std::string& name : std::exchange(asked_, {})) {
    machines_[name] = std::make_unique<Machine>(*this, world, name);
    announce_({.worker = name, .address = name});
  }
}

std::string Workers::call(Faults& caller, const std::string& address, std::string_view request,
                          const std::stop_token& stop) {
  bring_up_replacements();
  Machine& machine = *machines_.at(address);
  const auto is_gone = [&] { return machine.is_stopped || machine.faults.has_crashed(); };
  try {
    std::string reply = caller.ask("call", address, Access::kSend, [&] {
      return is_gone() ? std::string() : machine.network.handler()(request, stop);
    });
    if (!is_gone()) return reply;
  } catch (const Error&) {
    caller.world().trace.emplace_back("the call fails");
  }
  if (!machine.is_stopped && lost_.insert(address).second) caller.world().record("lost worker");
  throw cluster::worker_lost(address, "It does not answer.");
}

}  // namespace headrace::simulation
