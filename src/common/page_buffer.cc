#include "common/page_buffer.h"

#include <cstdint>
#include <cstdlib>
#include <new>

#include <sys/mman.h>

namespace headrace {
namespace {

constexpr size_t kHuge = PageBuffer::kHugePageBytes;

// Huge pages need an aligned address, so this maps one more and trims both ends.
std::byte* map_aligned(size_t size) {
  void* mapped = mmap(nullptr, size + kHuge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHuge;
  std::byte* start = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(start + size, kHuge - before);
  madvise(start, size, MADV_HUGEPAGE);  // only advice: it may be refused
  return start;
}

}  // namespace

PageBuffer::PageBuffer(size_t size)
    : data_(nullptr, {size < kHuge ? 0 : (size + kHuge - 1) / kHuge * kHuge}) {
  const size_t mapped_size = data_.get_deleter().mapped_size;
  data_.reset(mapped_size > 0 ? map_aligned(mapped_size) : static_cast<std::byte*>(std::calloc(size, 1)));
  if (!data_) throw std::bad_alloc();
}

void PageBuffer::Release::operator()(std::byte* data) const {
  if (mapped_size > 0) {
    munmap(data, mapped_size);
  } else {
    std::free(data);
  }
}

}  // namespace headrace
