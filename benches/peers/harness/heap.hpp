// The state of glibc's allocator, which every contestant draws from.
#pragma once

#include "harness/trial.hpp"

namespace bench {

// Stops malloc from handing memory back to the system. After a warm-up round nobody then pays for
// page faults, whatever ran before.
void keepHeapWarm();

// Merges the small blocks that the last contestant freed, so that the next is not charged for it.
void settleHeap();

// Runs the trial and returns how much the heap grew, with malloc's own headers and padding.
double heapGrowthOf(Trial& trial);

} // namespace bench
