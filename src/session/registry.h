#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace headrace {

// Shared values by name. Thread-safe.
template <class T>
class Registry {
 public:
  using Pointer = std::shared_ptr<T>;

  // Null if there is none.
  Pointer find(const std::string& name) const {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(name);
    return entry == entries_.end() ? nullptr : entry->second;
  }

  std::vector<std::string> names() const {
    const std::scoped_lock lock(mutex_);
    return entries_ | std::views::keys | std::ranges::to<std::vector>();
  }

  std::vector<Pointer> values() const {
    const std::scoped_lock lock(mutex_);
    return entries_ | std::views::values | std::ranges::to<std::vector>();
  }

  // `make` is called under the lock, and only if there is no such value.
  Pointer find_or_add(const std::string& name, const std::function<Pointer()>& make) {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(name);
    return (entry == entries_.end() ? entries_.emplace(name, make()).first : entry)->second;
  }

  // Returns false, and changes nothing, if the name is taken.
  bool add(const std::string& name, Pointer value) {
    const std::scoped_lock lock(mutex_);
    return entries_.insert({name, std::move(value)}).second;
  }

  // These two return the old value, if any, so that it is destroyed outside the lock.
  Pointer put(const std::string& name, Pointer value) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(entries_[name], std::move(value));
  }
  Pointer remove(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    auto node = entries_.extract(name);
    return node ? std::move(node.mapped()) : nullptr;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Pointer> entries_;  // guarded by mutex_
};

}  // namespace headrace
