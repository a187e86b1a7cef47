// A parallel loop runs to its end when the system refuses memory or threads.
// test-sanitize: no
#include <sys/resource.h>

#include <cerrno>

#include "threads.hpp"

using tessera::World;

namespace {
std::atomic<bool> refusing{false};
} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);

void* malloc(std::size_t size) noexcept {
    return refusing ? nullptr : __libc_malloc(size);
}

void* calloc(std::size_t count, std::size_t size) noexcept {
    if (refusing) {
        // glibc's pthread_create asserts this.
        errno = ENOMEM;
        return nullptr;
    }
    return __libc_calloc(count, size);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

namespace {

/// Runs the first loop, which makes the slices' command buffers, without starting a pool.
void warmUp(World& world) {
    CHECK(world.setThreadCount(1));
    populate(world);
    onThreads(world, 1, [] {});
}

} // namespace

TEST(a_pool_starts_runs_and_stops_without_malloc) {
    for (const int threadCount : {0, 4}) {
        World world;
        warmUp(world);
        CHECK(world.setThreadCount(static_cast<std::size_t>(threadCount)));
        refusing = true;
        onThreads(world, 1, [] {});
        refusing = false;
        onThreads(world, threadCount, [] {});
        refusing = true;
        onThreads(world, threadCount, [] {});
        CHECK(world.setThreadCount(1));
        refusing = false;
        checkVisits(world, 4);
    }
}

TEST(the_caller_runs_the_slices_until_there_is_room_for_stacks) {
    World world;
    warmUp(world);
    CHECK(world.setThreadCount(4));
    rlimit usual{};
    CHECK(getrlimit(RLIMIT_DATA, &usual) == 0);
    // Less than one worker's stack.
    const rlimit tight{7 << 20, usual.rlim_max};
    CHECK(setrlimit(RLIMIT_DATA, &tight) == 0);
    const std::thread::id caller = std::this_thread::get_id();
    onThreads(world, 1, [&] {
        std::this_thread::yield();
        CHECK(std::this_thread::get_id() == caller);
    });
    CHECK(setrlimit(RLIMIT_DATA, &usual) == 0);
    onThreads(world, 4, [] {});
    checkVisits(world, 3);
}
