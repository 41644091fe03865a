#include "streaming/evolution/aggregate_history.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <ranges>

#include "functions/cast.h"
#include "streaming/state_description.h"

namespace headrace {
namespace {

// One aggregate's part of a stored value.
struct Part {
  bool has_rows() const {
    return fixed.find_first_not_of('\0') != std::string::npos ||
           blobs.find_first_not_of('\0') != std::string::npos;
  }

  std::string fixed;
  std::string blobs;  // each after its length
};

// A state outside any table, of the few aggregates that are converted.
class LooseState {
 public:
  explicit LooseState(StateShape shape) : shape_(shape) {
    if (shape.fixed_bytes > sizeof row_.fixed || shape.blobs > row_.blobs.size())
      throw internal_error("This aggregate's state cannot be converted.");
  }

  States states() const { return {std::span(&address_, 1), 0, sizeof row_.fixed}; }

  void read(const Part& part) {
    if (shape_.fixed_bytes > 0) std::memcpy(row_.fixed.data(), part.fixed.data(), shape_.fixed_bytes);
    std::string_view rest = part.blobs;
    for (std::string& blob : row_.blobs | std::views::take(shape_.blobs)) blob = take_sized(rest);
  }

  Part write() const {
    Part part{std::string(row_.fixed.data(), shape_.fixed_bytes)};
    for (const std::string& blob : row_.blobs | std::views::take(shape_.blobs))
      append_sized(part.blobs, blob);
    return part;
  }

 private:
  struct {
    std::array<char, 32> fixed{};
    std::array<std::string, 2> blobs;
  } row_;
  std::byte* address_ = reinterpret_cast<std::byte*>(&row_);
  StateShape shape_;
};

// Gives a sum, an extreme or an end its result so far as its only row, in the new type.
class Conversion {
 public:
  explicit Conversion(const Json& calls)
      : from_(call_from_json(calls.at(0)).function),
        to_(call_from_json(calls.at(1)).function),
        cast_(bind_cast({from_->result}, to_->result, CastMode::kAnsi, {}).kernel) {}

  Part apply(const Part& part) const {
    LooseState before(from_->aggregator->shape()), after(to_->aggregator->shape());
    before.read(part);
    const std::array result = {Vector{from_->aggregator->finish(before.states())}};
    to_->aggregator->update(after.states(), std::array{cast_(result, 1, {})}, std::array{0U});
    return after.write();
  }

 private:
  std::shared_ptr<const BoundAggregate> from_;
  std::shared_ptr<const BoundAggregate> to_;
  Kernel cast_;
};

StateShape shape_of(const Json& state) { return {state.at("fixed"), state.at("blobs")}; }

// From one generation to the next.
class Step {
 public:
  explicit Step(const Json& json) {
    for (const Json& state : json.at("before")) before_.push_back(shape_of(state));
    for (const Json& state : json.at("after")) {
      Target& target = after_.emplace_back(shape_of(state));
      if (state.contains("from")) target.from = state.at("from").get<size_t>();
      if (state.contains("conversion")) target.conversion.emplace(state.at("conversion"));
    }
  }

  std::string apply(std::string_view body) const {
    std::vector<Part> parts;
    parts.reserve(before_.size());
    for (const StateShape& shape : before_)
      parts.push_back({std::string(take_bytes(body, shape.fixed_bytes))});
    for (const auto& [shape, part] : std::views::zip(before_, parts)) {
      for (uint32_t blob = 0; blob < shape.blobs; ++blob) append_sized(part.blobs, take_sized(body));
    }
    Part whole;
    for (const auto& [shape, from, conversion] : after_) {
      if (!from || !parts.at(*from).has_rows()) {
        whole.fixed.append(shape.fixed_bytes, '\0');
        whole.blobs.append(shape.blobs, '\0');
        continue;
      }
      const Part part = conversion ? conversion->apply(parts[*from]) : std::move(parts[*from]);
      whole.fixed += part.fixed;
      whole.blobs += part.blobs;
    }
    return whole.fixed + whole.blobs;
  }

 private:
  struct Target {
    StateShape shape;
    std::optional<size_t> from;  // no two have the same
    std::optional<Conversion> conversion;
  };

  std::vector<StateShape> before_;
  std::vector<Target> after_;
};

}  // namespace

ValueHistory aggregate_history(const Json& description) {
  if (!description.contains("history")) return {};
  auto steps = std::make_shared<std::vector<Step>>();
  for (const Json& step : description.at("history")) steps->emplace_back(step);
  return {static_cast<uint8_t>(steps->size()), [steps](uint8_t generation, std::string_view body) {
            std::string value(body);
            for (const Step& step : *steps | std::views::drop(generation)) value = step.apply(value);
            return value;
          }};
}

}  // namespace headrace
