// Saves without exceptions or RTTI, and from several threads at once.
// test-flags: -fno-exceptions -fno-rtti -pthread
#include <thread>

#include "saved_values.hpp"

TEST(threads_save_one_world_at_once) {
    World world = worldOfSavedTypes();
    for (int at = 0; at < 2000; ++at) {
        world.spawn(Position{}, Unit{"unit", at, false, {}}, Journal{"entry"});
    }
    const std::string bytes = saved(world);
    const tessera::Checksum sum = world.checksum();
    const auto read = [&] { CHECK(saved(world) == bytes && world.checksum() == sum); };
    std::thread other(read);
    read();
    other.join();
    CHECK(merge(world, bytes) && world.restore(world.snapshot()) && load(world, bytes));
    CHECK(world.checksum() == sum);
}

DEATH_TEST(throw_if_failed_stops_with_the_message, "not a Tessera save") {
    World world;
    load(world, "nonsense").throwIfFailed();
}
