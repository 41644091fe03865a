#pragma once

namespace headrace {

// Gives the free pages of the heap and of Arrow's pool back to the kernel now. It suits rare, large work,
// whose memory would otherwise be kept for a reuse that does not come.
void release_free_memory();

}  // namespace headrace
