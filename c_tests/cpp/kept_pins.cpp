// Loops that go on with kept matches after a change, and the updates of those matches meanwhile.
#include <functional>
#include <vector>

#include "world_values.hpp"

namespace {

struct Number {
    int value;
};

/// Every third of 3,000 entities has a `Number`, and their matches are kept.
struct Crowd {
    World world;
    std::vector<Entity> members;

    Crowd() {
        for (int index = 0; index < 3000; ++index) {
            const Entity entity = world.create();
            if (index % 3 == 0) {
                CHECK(world.emplace<Number>(entity, index));
                members.push_back(entity);
            }
        }
        CHECK(count() == 1000 && count() == 1000 && count() == 1000);
    }

    std::size_t count() {
        std::size_t found = 0;
        world.each<Number>([&](Number& /*number*/) { ++found; });
        return found;
    }

    void renew(Entity entity) {
        CHECK(world.remove<Number>(entity) && world.emplace<Number>(entity, 0));
    }
};

} // namespace

TEST(an_update_after_a_loop_that_made_changes_keeps_no_copy_of_its_matches) {
    Crowd crowd;
    const std::size_t before = crowd.world.memoryUse();
    for (int round = 0; round < 20; ++round) {
        crowd.world.each<Number>([&](Entity entity, Number& /*number*/) { crowd.renew(entity); });
        CHECK(crowd.count() == 1000);
    }
    // Only loops that read views give their matches back.
    CHECK((crowd.world.memoryUse() == before) == tessera::detail::readsKeptMatches);
}

TEST(the_end_of_inner_loops_leaves_an_outer_one_its_matches) {
    // The deeper ones have more loops at once than are counted.
    for (std::size_t depth = 1; depth < 12; ++depth) {
        Crowd crowd;
        World& world = crowd.world;
        std::vector<Entity> seen;
        // Each loop goes on after a change to another type, which leaves the matches current.
        const std::function<void(std::size_t)> nest = [&](std::size_t left) {
            world.each<Number>([&](Entity entity, Number& /*number*/) {
                if (entity == crowd.members[0]) {
                    CHECK(world.remove<double>(entity) || world.emplace<double>(entity, 0.0));
                } else if (entity == crowd.members[1] && left != 0) {
                    nest(left - 1);
                }
                if (left != depth) {
                    return;
                }
                seen.push_back(entity);
                if (entity == crowd.members[2]) {
                    CHECK(world.remove<Number>(entity));
                } else if (entity == crowd.members[3]) {
                    CHECK(crowd.count() == 999);
                }
            });
        };
        CHECK(world.registerComponent<double>());
        nest(depth);
        CHECK(seen == crowd.members);
    }
}
