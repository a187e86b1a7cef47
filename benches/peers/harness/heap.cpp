#include "harness/heap.hpp"

#include <cstdlib>
#include <malloc.h>
#include <thread>

namespace bench {
namespace {

double bytesInUse() {
    const struct mallinfo2 info = mallinfo2();
    return static_cast<double>(info.uordblks + info.hblkhd);
}

} // namespace

void keepHeapWarm() {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    mallopt(M_ARENA_MAX, 1);
}

void settleHeap() {
    // A large request makes malloc merge its fast bins.
    void* volatile block = std::malloc(std::size_t{1} << 20U);
    std::free(block);
}

double heapGrowthOf(Trial& trial) {
    // Blocks in a thread's cache count as in use. A new thread starts with none and returns its
    // own when it ends. The first one pays for what the C library keeps for later threads.
    std::thread([] {}).join();
    const double before = bytesInUse();
    std::thread([&] { trial.run(); }).join();
    return bytesInUse() - before;
}

} // namespace bench
