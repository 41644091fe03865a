#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "world.h"

namespace headrace::simulation {

enum class Fault {
  kCrash,       // this call and all later ones fail
  kError,       // the call fails and does nothing
  kAmbiguous,   // it fails, having done its work
  kUnfinished,  // it fails, and its work is torn or lands later
  kRepeated,    // it succeeds, and lands again later
  kFullDisk,    // from now on, nothing can be written
  kReadOnly,    // nor removed
  kClockJump,
};

enum class Access { kRead, kWrite, kRemove, kSend };

struct Call {
  std::string_view name;
  std::string_view path;
  Access access = Access::kRead;
  std::function<void()> work;
  std::function<void()> unfinished;  // what is done instead under kUnfinished, if the call can be
  std::function<void()> repeat;      // what is done besides under kRepeated, if it can be
};

// Decides the fate of each call that one process or worker makes.
class Faults {
 public:
  // Each process draws its own few kinds of fault, and its own rate. A calm one has none.
  Faults(World& world, std::string process, bool is_calm);

  World& world() { return world_; }

  // Lets time pass, and perhaps another process run. Then does the call's work, or throws, or both.
  void attempt(const Call& call);

  template <class Work>
  auto ask(std::string_view name, std::string_view path, Access access, const Work& work) {
    std::optional<decltype(work())> answer;
    attempt({name, path, access, [&] { answer = work(); }});
    return *std::move(answer);
  }

  // Another writer has been at work, so a conflict is to be expected.
  void note_rival() { has_rival_ = true; }
  bool has_rival() const { return has_rival_; }
  // Whether the faults so far are a reason for this failure, and it names its cause.
  bool explains(const Error& failure) const;
  bool is_named_by(const Error& failure) const;
  bool has_crashed() const { return lasting_.contains(Fault::kCrash); }

 private:
  std::optional<Fault> draw(const Call& call);
  [[noreturn]] void fail(const Call& call, std::string_view cause);

  World& world_;
  std::string process_;
  std::vector<Fault> kinds_;
  size_t calls_per_fault_;
  std::string_view weak_spot_;  // if not empty, most faults strike the writes to paths that contain it
  size_t calls_per_turn_;
  std::set<Fault> lasting_;
  std::set<std::string_view> causes_;
  bool has_rival_ = false;
};

}  // namespace headrace::simulation
