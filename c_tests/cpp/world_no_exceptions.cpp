// World and ComponentPool in a build without exceptions or RTTI.
// test-flags: -fno-exceptions -fno-rtti
#include "world_values.hpp"

namespace {

struct Guard {
    int order;
    bool initialized = false;

    void Initialize(World* /*world*/) { initialized = true; }
    bool onRemove() const { return order < 0; }
    bool SortCompare(const Guard& a, const Guard& b) { return a.order < b.order; }
};

} // namespace

TEST(values_hooks_and_loops_work) {
    using Name = Owner<Layout::Auto>;
    World world;
    int added = 0;
    CHECK(world.onAdd<Name>([&](Entity /*entity*/, Name& /*name*/) { ++added; }));
    const Entity first = world.spawn(Guard{2}, Name(20));
    const tessera::GameObject second(world);
    CHECK(second.emplace<Guard>(1)->initialized && world.clone(first, second) && added == 2);
    CHECK(!world.remove<Guard>(first) && world.sort<Guard>());
    int digits = 0;
    CHECK(world.eachInOrder<Guard, Name>(
        [&](Guard& guard, Name& name) { digits = digits * 100 + name.value() + guard.order; }));
    CHECK(digits == 2122);
}

TEST(a_world_that_cannot_be_made_refuses_every_call) {
    HostMemory host;
    host.allowance = 0;
    World world(host.options());
    CHECK(world.native() == nullptr && !world.create() && !world.spawn(Guard{1}));
}

DEATH_TEST(the_value_of_a_failed_result_stops_the_program, "tessera: ...component") {
    tessera::ComponentPool<int> pool;
    pool.Get(Entity(1, 1)).value();
}

DEATH_TEST(a_pool_that_cannot_be_made_stops_the_program, "tessera: out of memory") {
    HostMemory host;
    host.allowance = 0;
    const tessera::ComponentPool<int> pool(host.callbacks());
}
