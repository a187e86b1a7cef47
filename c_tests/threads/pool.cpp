// The built-in pool: which threads it has, and where its memory comes from.
// test-flags: -pthread
#include "threads.hpp"
#include "world_values.hpp"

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
