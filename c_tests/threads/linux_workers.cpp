// Where the built-in pool's threads run on Linux, and what they are called.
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
