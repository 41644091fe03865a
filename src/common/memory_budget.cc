#include "common/memory_budget.h"

#include <algorithm>
#include <fstream>

#include <arrow/memory_pool.h>
#include <unistd.h>

namespace headrace {

int64_t MemoryBudget::default_limit() {
  int64_t available = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t container = 0; std::ifstream(path) >> container) available = std::min(available, container);
  }
  return available / 2;
}

int64_t MemoryBudget::used() const { return reserved_ + arrow::default_memory_pool()->bytes_allocated(); }

}  // namespace headrace
