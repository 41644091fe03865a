#pragma once

#include <cstddef>
#include <memory>

namespace headrace {

// Zeroed memory for a structure that is read at random. A large one asks the kernel for huge pages, which
// spare most misses in the TLB, and goes back to the kernel when it is freed.
class PageBuffer {
 public:
  static constexpr size_t kHugePageBytes = 2 << 20;

  explicit PageBuffer(size_t size);

  std::byte* data() const { return data_.get(); }

 private:
  struct Release {
    size_t mapped_size;  // zero if it came from the heap
    void operator()(std::byte* data) const;
  };

  std::unique_ptr<std::byte, Release> data_;
};

}  // namespace headrace
