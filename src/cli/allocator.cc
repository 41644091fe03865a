// The program's settings for jemalloc. It replaces glibc's malloc, in which each of many arenas keeps the
// most that its threads ever freed, so that a long-running server creeps upwards outside its budget.

#include <cstdlib>

#include <malloc.h>

extern "C" {

// Free pages go back to the kernel within seconds, even if the server is idle.
extern const char* const malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:3000";

// conda-forge's jemalloc leaves out this one function, and its free() cannot take what glibc's would return.
void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }
}
