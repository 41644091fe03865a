#include "common/free_memory.h"

#include <cstddef>

#include <dlfcn.h>
#include <malloc.h>

namespace headrace {

// The server runs on jemalloc, and the library on whatever its host has.
void release_free_memory() {
  using Control = int (*)(const char*, void*, size_t*, void*, size_t);
  if (const auto control = reinterpret_cast<Control>(dlsym(RTLD_DEFAULT, "mallctl"))) {
    control("arena.4096.purge", nullptr, nullptr, nullptr, 0);  // that number stands for all arenas
  } else {
    malloc_trim(0);
  }
}

}  // namespace headrace
