#include "faults.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

namespace headrace::simulation {
namespace {

using enum Fault;

constexpr std::array kNames = {"crash",          "I/O error", "ambiguous call",   "torn or slow write",
                               "repeated write", "full disk", "read-only folder", "clock jump"};
constexpr std::string_view kIoError = "Input/output error";

}  // namespace

Faults::Faults(World& world, std::string process, bool is_calm)
    : world_(world),
      process_(std::move(process)),
      calls_per_fault_(world.dice.pick({40, 120, 300, 800})),
      weak_spot_(world.dice.pick(
          {"", "", "/out/_", "/offsets", "/commits", "/sources", "/snapshots", "/changelogs"})),
      calls_per_turn_(world.dice.pick({2, 10, 40, 150})) {
  for (int64_t count = is_calm ? 0 : world.dice.between(1, 3); count > 0; --count)
    kinds_.push_back(world.dice.one_in(3) ? kCrash : static_cast<Fault>(world.dice.below(kNames.size())));
}

std::optional<Fault> Faults::draw(const Call& call) {
  // Most calls read, but most mistakes lie between two writes.
  size_t odds = call.access == Access::kRead ? calls_per_fault_ : calls_per_fault_ / 3;
  if (!weak_spot_.empty())
    odds = call.access != Access::kRead && call.path.contains(weak_spot_) ? 6 : 4 * odds;
  if (kinds_.empty() || !world_.dice.one_in(odds)) return std::nullopt;
  const Fault fault = world_.dice.pick_from(kinds_);
  if ((fault == kUnfinished && !call.unfinished) || (fault == kRepeated && !call.repeat)) return std::nullopt;
  world_.record(kNames.at(std::to_underlying(fault)));
  return fault;
}

void Faults::attempt(const Call& call) {
  if (has_crashed()) fail(call, "The process has died");
  if (world_.dice.one_in(calls_per_turn_)) world_.turns.pass();
  world_.now += Millis(1);
  world_.trace.push_back(fmt::format("{}: {} {}", process_, call.name, call.path));

  const std::optional<Fault> fault = draw(call);
  if (fault == kCrash || fault == kFullDisk || fault == kReadOnly) lasting_.insert(*fault);
  if (fault == kCrash) fail(call, "The process has died");
  const bool changes_files = call.access == Access::kWrite || call.access == Access::kRemove;
  if (changes_files && lasting_.contains(kReadOnly)) fail(call, "Read-only file system");
  if (call.access == Access::kWrite && lasting_.contains(kFullDisk)) fail(call, "No space left on device");
  if (fault == kClockJump) {
    const int64_t reach = world_.dice.pick({60, 3600, 86'400 * 400});
    world_.now += std::chrono::seconds(world_.dice.between(-reach, reach));
  }
  if (fault == kUnfinished) call.unfinished();
  if (fault == kError || fault == kUnfinished) fail(call, kIoError);
  call.work();
  if (fault == kRepeated) call.repeat();
  if (fault == kAmbiguous) fail(call, kIoError);
}

void Faults::fail(const Call& call, std::string_view cause) {
  causes_.insert(cause);
  throw io_error(fmt::format("Cannot {} {}: {}.", call.name, call.path, cause));
}

bool Faults::explains(const Error& failure) const {
  if (has_crashed()) return true;  // nobody hears from a dead process
  return has_rival_ ? !std::string_view(failure.what()).contains("INTERNAL_ERROR") : is_named_by(failure);
}

bool Faults::is_named_by(const Error& failure) const {
  const std::string_view message = failure.what();
  return !message.contains("INTERNAL_ERROR") && !message.contains("DAMAGED") &&
         std::ranges::any_of(causes_, [&](std::string_view cause) { return message.contains(cause); });
}

}  // namespace headrace::simulation
