#pragma once

#include <fmt/format.h>

#include "common/error.h"

namespace headrace::analysis {

// Counts one level of recursion for as long as it lives. Every later pass over a plan recurses as deeply
// as the analyzer did, so this limit is what keeps a deep query from overflowing a thread's stack.
class Nesting {
 public:
  static constexpr int kLimit = 1500;

  explicit Nesting(int& depth) : depth_(depth) {
    if (depth_ == kLimit) {
      throw analysis_error("HEADRACE_QUERY_TOO_DEEP",
                           fmt::format("The query nests more than {} operators and expressions.", kLimit));
    }
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace headrace::analysis
