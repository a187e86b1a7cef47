// A World's memory: what it gives back, and what it does when it is refused any.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "populate.hpp"
#include "world_values.hpp"

namespace {

struct Other {
    int number;
};
struct Unseen {
    int number;
};

} // namespace

TEST(shrink_returns_the_memory_of_a_million_entities) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        // One type takes the full million. The others show the same with fewer.
        const int count = std::is_same_v<T, Plain<Layout::Auto>> ? 1000000 : 30000;
        const std::vector<Entity> entities = populate<T>(world, count);
        const std::size_t full = world.memoryUse();
        CHECK(world.memoryUse<T>() >= entities.size() * sizeof(T) && full > world.memoryUse<T>());
        CHECK(world.destroy(entities.data(), entities.size()) == entities.size());
        CHECK(world.shrink() && world.memoryUse<T>() < 1024 && world.memoryUse() < full / 8);
        CHECK(world.create() && !world.isValid(entities[0]));
    });
}

TEST(churn_at_a_steady_count_does_not_grow_memory) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        std::vector<Entity> entities = populate<T>(world, 1000);
        std::size_t settled = 0;
        for (std::size_t step = 0; step < 30000; ++step) {
            Entity& victim = entities[step * 7919 % entities.size()];
            CHECK(world.destroy(victim));
            victim = world.spawn(T{1});
            settled = step < 5000 ? std::max(settled, world.memoryUse()) : settled;
        }
        CHECK(world.memoryUse() <= settled);
    });
}

TEST(each_failed_allocation_is_refused_and_loses_nothing) {
    forEveryType([](World& /*unused*/, auto named) {
        using T = TYPE_OF(named);
        int refusals = 0;
        for (long allowance = 0, before = -1; before != refusals; ++allowance) {
            before = refusals;
            HostMemory host;
            {
                World world(host.options());
                host.allowance = allowance;
                // Each call that is refused changes no count, and works once there is memory.
                const auto insist = [&](const std::function<bool()>& call) {
                    const auto state = [&] {
                        return std::tuple(world.entityCount(), world.count<T>(),
                                          world.count<Other>(), liveOwners.load());
                    };
                    const auto earlier = state();
                    if (!call()) {
                        ++refusals;
                        CHECK(host.allowance == 0 && state() == earlier);
                        host.allowance = -1;
                        CHECK(call());
                    }
                };
                Entity a, b, c;
                insist([&] { return bool(a = world.spawn(T{1}, Other{2})); });
                insist([&] { return bool(b = world.create()); });
                insist([&] { return bool(c = world.create()); });
                insist([&] { return world.emplace<T>(b, 2) != nullptr; });
                insist([&] { return world.disable<T>(a); });
                insist([&] { return bool(world.clone(a, c)); });
                insist([&] { return world.setParent(b, a); });
                insist([&] { return world.emplaceSingleton<T>(3) != nullptr; });
                insist([&] { return bool(world.reference<T>(b)); });
                insist([&] { return bool(world.query<T, Unseen>()); });
                insist([&] {
                    return bool(world.onAdd<T>([held = T{4}](Entity, T&) { (void)held; }));
                });
                insist([&] { return bool(tessera::GameObject(world)); });
                insist([&] { return world.reserve(5000); });
                CHECK(world.get<T>(b)->value() == 2 && world.get<T>(c)->value() == 1);

                host.calls = 0;
                CHECK(world.remove<T>(c) && world.destroy(a) && world.clear());
            }
            CHECK(host.calls == 0 && host.liveBytes == 0 && liveOwners == 0);
        }
        CHECK(refusals > 10);
    });
}

TEST(a_world_that_cannot_be_made_throws) {
    HostMemory host;
    host.allowance = 0;
    CHECK_THROWS(std::bad_alloc, World world(host.options()));
    tessera::WorldOptions halfAnAllocator = host.options();
    halfAnAllocator.memory.deallocate = nullptr;
    CHECK_THROWS(tessera::Error, World world(halfAnAllocator));
    CHECK_THROWS(tessera::Error, World world(SIZE_MAX));
}
