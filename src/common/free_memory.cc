#include "common/free_memory.h"

#include <cstddef>

#include <arrow/memory_pool.h>
#include <dlfcn.h>
#include <malloc.h>

namespace headrace {

void release_free_memory() {
  arrow::default_memory_pool()->ReleaseUnused();
  // The server runs on jemalloc, and the library on whatever its host has.
  using Control = int (*)(const char*, void*, size_t*, void*, size_t);
  if (const auto control = reinterpret_cast<Control>(dlsym(RTLD_DEFAULT, "mallctl"))) {
    control("arena.4096.purge", nullptr, nullptr, nullptr, 0);  // that number stands for all arenas
  } else {
    malloc_trim(0);
  }
}

}  // namespace headrace
