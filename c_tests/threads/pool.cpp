// The built-in pool: which threads it has, where they run, and where its memory comes from.
// test-flags: -pthread
#include <pthread.h>
#include <sched.h>

#include <mutex>
#include <set>
#include <string>

#include "threads.hpp"
#include "world_values.hpp"

namespace {

cpu_set_t affinity() {
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    return set;
}

int usableCores() {
    const cpu_set_t set = affinity();
    return CPU_COUNT(&set);
}

void pinThisThread() {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &set);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
}

/// The bytes that a world's first parallel loop takes, which grow with its threads.
std::size_t bytesOfDefaultPool() {
    HostMemory memory;
    World world(memory.options());
    populate(world);
    const std::size_t before = memory.liveBytes;
    onThreads(world, 1, [] {});
    return memory.liveBytes - before;
}

void checkThatPinningStaysWithThisThread() {
    const int cores = usableCores();
    const std::size_t unpinned = bytesOfDefaultPool();
    pinThisThread();
    CHECK(bytesOfDefaultPool() >= unpinned);

    World world;
    CHECK(world.setThreadCount(3));
    populate(world);
    const std::thread::id caller = std::this_thread::get_id();
    onThreads(world, 3, [&] {
        CHECK(std::this_thread::get_id() == caller ? usableCores() == 1 : usableCores() >= cores);
    });
}

} // namespace

TEST(a_pinned_main_thread_gets_workers_that_are_not_pinned) {
    checkThatPinningStaysWithThisThread();
}

TEST(so_does_any_other_pinned_thread) {
    std::thread(checkThatPinningStaysWithThisThread).join();
}

TEST(workers_have_names) {
    World world;
    CHECK(world.setThreadCount(3));
    populate(world);
    std::mutex mutex;
    std::set<std::string> names;
    onThreads(world, 3, [&] {
        char name[16];
        CHECK(pthread_getname_np(pthread_self(), name, sizeof name) == 0);
        const std::lock_guard<std::mutex> lock(mutex);
        names.insert(name);
    });
    CHECK(names.size() == 3 && names.count("tessera-0") == 1 && names.count("tessera-1") == 1);
}

TEST(a_body_that_waits_for_another_worlds_loop_is_not_entered_again) {
    static thread_local bool inBody = false;
    World world;
    CHECK(world.setThreadCount(4));
    populate(world);
    std::atomic<std::size_t> slices{0};
    CHECK(world.eachParallel<Counter>([&](Counter&) {
        CHECK(!inBody);
        inBody = true;
        World inner;
        CHECK(inner.setThreadCount(2));
        populate(inner);
        onThreads(inner, 2, [] {});
        inBody = false;
        ++slices;
        return false;
    }));
    CHECK(slices > TSR_MAX_SLICES / 2);
}

TEST(what_the_caller_and_the_bodies_write_is_seen_by_the_other) {
    World world;
    CHECK(world.setThreadCount(4));
    populate(world);
    for (int round = 1; round <= 50; ++round) {
        const int expected = round;
        onThreads(world, round % 2 == 0 ? 4 : 1, [&] { CHECK(round == expected); });
        checkVisits(world, round);
    }
}

TEST(the_pool_takes_the_worlds_memory_and_does_without_what_is_refused) {
    HostMemory memory;
    {
        World world(memory.options());
        CHECK(world.setThreadCount(1));
        populate(world);
        int loops = 1;
        onThreads(world, 1, [] {});
        const std::size_t withoutPool = memory.liveBytes;
        // One allocation is for the list of workers, and one for each of them.
        for (int allowance = 0; allowance <= 4; ++allowance, loops += 2) {
            CHECK(world.setThreadCount(4));
            memory.allowance = allowance;
            onThreads(world, allowance, [] {});
            memory.allowance = -1;
            onThreads(world, 4, [] {});
            CHECK(memory.liveBytes > withoutPool);
            CHECK(world.setThreadCount(1) && memory.liveBytes == withoutPool);
        }
        checkVisits(world, loops);
    }
    CHECK(memory.liveBytes == 0);
}
