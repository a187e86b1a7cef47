#include "threads.hpp"

extern "C" __attribute__((visibility("default"))) void play() {
    tessera::World world;
    populate(world);
    onThreads(world, 1, [] {});
    CHECK(world.setThreadCount(3));
    onThreads(world, 3, [] {});
    checkVisits(world, 2);
}
