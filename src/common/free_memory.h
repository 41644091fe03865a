#pragma once

namespace headrace {

// Gives the heap's free pages back to the kernel now, for when other memory is about to take their place.
void release_free_memory();

}  // namespace headrace
