// For tests that need a parallel loop to reach every thread.
#ifndef TESSERA_TESTS_THREADS_HPP
#define TESSERA_TESTS_THREADS_HPP

#include <atomic>
#include <thread>

#include <tessera.hpp>

#include "check.h"

struct Counter {
    int visits;
};

/// Enough entities to fill most slices of a loop.
constexpr int population = 64 * TSR_MAX_SLICES;

inline void populate(tessera::World& world) {
    for (int i = 0; i < population; ++i) {
        CHECK(world.spawn(Counter{0}));
    }
}

/// Runs a loop that holds each thread until `threadCount` have joined it, and so hangs with fewer.
/// Its atomic is relaxed, so that only the library orders the threads for ThreadSanitizer.
template <class Body>
void onThreads(tessera::World& world, int threadCount, Body body) {
    std::atomic<int> arrived{0};
    CHECK(world.eachParallel<Counter>([&](Counter& counter) {
        arrived.fetch_add(1, std::memory_order_relaxed);
        while (arrived.load(std::memory_order_relaxed) < threadCount) {
            std::this_thread::yield();
        }
        ++counter.visits;
        body();
    }));
}

inline void checkVisits(tessera::World& world, int expected) {
    CHECK(world.count<Counter>() == population);
    world.each<Counter>([&](const Counter& counter) { CHECK(counter.visits == expected); });
}

#endif
