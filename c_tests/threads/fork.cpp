// A forked child has none of its parent's workers, and can go on with the world all the same.
// test-sanitize: no
#include <sys/wait.h>
#include <unistd.h>

#include <memory>

#include "threads.hpp"
#include "world_values.hpp"

namespace {

template <class Body>
void inChild(Body body) {
    const pid_t child = fork();
    if (child == 0) {
        // A child does not inherit the runner's time limit.
        alarm(300);
        body();
        _exit(0);
    }
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

} // namespace

TEST(children_and_grandchildren_get_workers_of_their_own) {
    World world;
    CHECK(world.setThreadCount(4));
    populate(world);
    const auto loop = [&](int visits) {
        onThreads(world, 4, [] {});
        checkVisits(world, visits);
    };
    // The workers are caught at different points on their way to sleep.
    for (int round = 1; round <= 20; ++round) {
        loop(round);
        usleep(round % 2 == 0 ? 2000 : 0);
        inChild([&] {
            loop(round + 1);
            inChild([&] { loop(round + 2); });
        });
    }
}

TEST(a_child_may_stop_the_pool_in_any_way_and_frees_everything) {
    HostMemory memory;
    auto world = std::make_unique<World>(memory.options());
    CHECK(world->setThreadCount(4) && world->spawn(Owner<Layout::Auto>(1)));
    populate(*world);
    onThreads(*world, 4, [] {});
    usleep(2000);
    const auto thenFree = [&](auto step) {
        inChild([&] {
            CHECK(step());
            world.reset();
            CHECK(liveOwners == 0 && memory.liveBytes == 0);
        });
    };
    thenFree([] { return true; });
    thenFree([&] { return world->setThreadCount(2); });
    thenFree([&] { return world->setExecutor([](std::size_t, tessera::Task) {}); });
    thenFree([&] { return world->eachParallel<Counter>([](Counter&) {}); });
    onThreads(*world, 4, [] {});
    checkVisits(*world, 2);
}
