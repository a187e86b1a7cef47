// What threads may do to one world at once, outside a parallel loop.
// test-flags: -pthread
#include <array>
#include <vector>

#include "threads.hpp"

using tessera::Entity;
using tessera::World;

namespace {

struct Weight {
    int grams;
};

/// Starts `body` on four threads together. Nothing but the library orders them afterwards.
template <class Body>
void atOnce(Body body) {
    std::array<std::thread, 4> threads;
    std::atomic<std::size_t> arrived{0};
    for (std::thread& thread : threads) {
        thread = std::thread([&] {
            arrived.fetch_add(1, std::memory_order_relaxed);
            while (arrived.load(std::memory_order_relaxed) < threads.size()) {
                std::this_thread::yield();
            }
            body();
        });
    }
    for (std::thread& thread : threads) {
        thread.join();
    }
}

} // namespace

TEST(threads_bring_stale_matches_up_to_date_at_once) {
    World world;
    std::vector<Entity> entities(3000);
    for (Entity& entity : entities) {
        entity = world.spawn(Counter{1});
    }
    auto query = world.query<const Weight, const Counter>();
    int expected = 0;
    for (int round = 1; round <= 40; ++round) {
        for (auto at = static_cast<std::size_t>(round); at < entities.size(); at += 97) {
            CHECK(world.emplace<Weight>(entities[at], round));
            CHECK(world.setParent(entities[at], entities[at - 1]));
            expected += round;
        }
        atOnce([&] {
            std::array<int, 5> sums{};
            world.each<const Weight>([&](const Weight& weight) { sums[0] += weight.grams; });
            query.each([&](const Weight& weight, const Counter&) { sums[1] += weight.grams; });
            std::as_const(world).each<Weight>([&](const Weight& it) { sums[2] += it.grams; });
            for (auto [entity, weight, counter] : query) {
                sums[3] += weight.grams;
            }
            CHECK(world.eachWithParent<const Weight>(
                [&](const Weight*, const Weight& weight) { sums[4] += weight.grams; }));
            for (const int sum : sums) {
                CHECK(sum == expected);
            }
        });
    }
    CHECK(world.validate());
}

TEST(command_buffers_may_be_freed_beside_a_shrink) {
    World world;
    const Entity entity = world.create();
    for (int round = 0; round < 300; ++round) {
        std::array<tsr_commands*, 64> buffers{};
        for (std::size_t at = 0; at < buffers.size(); ++at) {
            CHECK(tsr_commands_new(world.native(), &buffers[at]) == TSR_OK);
            CHECK(tsr_commands_destroy(buffers[at], entity.bits()) == TSR_OK);
            CHECK(at % 2 == 0 || tsr_commands_clear(buffers[at]) == TSR_OK);
        }
        std::atomic<int> stage{0};
        std::thread other([&] {
            while (stage.load(std::memory_order_relaxed) == 0) {
                std::this_thread::yield();
            }
            for (tsr_commands* buffer : buffers) {
                CHECK(tsr_commands_free(buffer) == TSR_OK);
            }
            stage.store(2, std::memory_order_relaxed);
        });
        stage.store(1, std::memory_order_relaxed);
        do {
            CHECK(world.shrink());
        } while (stage.load(std::memory_order_relaxed) != 2);
        other.join();
    }
    CHECK(world.validate());
}
