// A loop on current kept matches starts without a call. It must go on as one that has made its
// call.
#include <algorithm>
#include <vector>

#include "world_values.hpp"

namespace {

using Entities = std::vector<Entity>;

struct Common {
    int number;
};
struct Unseen {
    int number;
};

/// Runs `act` in each visit of a loop over 600 entities, less every tenth, and gives those visited.
/// The loop is the first of its kind in one world and a repeated one in another, which must agree.
template <class Act>
Entities visitedWhile(Act act) {
    Entities seen[2];
    for (const int earlierLoops : {0, 3}) {
        World world;
        Entities all;
        for (int number = 0; number < 600; ++number) {
            all.push_back(world.create());
            CHECK(world.emplace<Common>(all.back(), number));
        }
        for (std::size_t at = 9; at < all.size(); at += 10) {
            CHECK(world.destroy(all[at]));
        }
        const auto loop = [&](auto body) { world.each<Common, tessera::Without<Unseen>>(body); };
        for (int round = 0; round < earlierLoops; ++round) {
            loop([](Common& /*common*/) {});
        }
        loop([&](Entity entity, Common& common) {
            CHECK(&common == world.get<Common>(entity));
            seen[earlierLoops / 3].push_back(entity);
            act(world, all, entity.index());
        });
        CHECK(world.validate());
    }
    CHECK(seen[0] == seen[1]);
    return seen[1];
}

} // namespace

TEST(an_entity_that_is_created_before_the_first_change_is_still_new) {
    const auto act = [](World& world, Entities& /*all*/, uint32_t index) {
        if (index == 0) {
            CHECK(world.create().index() == 9);
        } else if (index == 2) {
            CHECK(world.emplace<Common>(world.handle(9), 0));
        }
    };
    CHECK(visitedWhile(act).size() == 540);
}

TEST(a_change_ahead_is_noticed) {
    const auto act = [](World& world, Entities& all, uint32_t index) {
        CHECK(index != 3 || world.destroy(all[500]));
    };
    CHECK(visitedWhile(act).size() == 539);
}

TEST(the_first_use_of_an_excluded_type_is_noticed) {
    const auto act = [](World& world, Entities& all, uint32_t index) {
        CHECK(index != 3 || world.emplace<Unseen>(all[500], 0));
    };
    CHECK(visitedWhile(act).size() == 539);
}

TEST(a_clear_or_a_restore_ends_the_loop) {
    const auto refill = [](World& world, Entities& /*all*/, uint32_t index) {
        CHECK(index != 3 || (world.clear() && world.spawn(Common{0})));
    };
    const auto restore = [](World& world, Entities& /*all*/, uint32_t index) {
        CHECK(index != 3 || world.restore(world.snapshot()));
    };
    CHECK(visitedWhile(refill).size() == 4 && visitedWhile(restore).size() == 4);
}

TEST(a_loop_outlasts_its_matches) {
    const auto shrink = [](World& world, Entities& /*all*/, uint32_t index) {
        CHECK(index != 3 || world.shrink());
    };
    const auto rewrite = [](World& world, Entities& all, uint32_t index) {
        if (index == 3) {
            CHECK(world.remove<Common>(all[3]));
            world.each<Common, tessera::Without<Unseen>>([](Common& /*common*/) {});
        }
    };
    CHECK(visitedWhile(shrink).size() == 540 && visitedWhile(rewrite).size() == 540);
}

TEST(terms_that_share_their_ends_do_not_share_their_matches) {
    World world;
    CHECK(world.spawn(Common{1}, Unseen{1}) && world.spawn(Common{2}) && world.spawn(Common{4}));
    for (int round = 0; round < 3; ++round) {
        int sums[3] = {};
        world.each<Common, tessera::Without<Unseen>>([&](Common& it) { sums[0] += it.number; });
        world.each<Common, tessera::With<Unseen>>([&](Common& it) { sums[1] += it.number; });
        world.each<Common, tessera::Without<Common>, tessera::With<Unseen>>(
            [&](Common& it) { sums[2] += it.number; });
        CHECK(sums[0] == 6 && sums[1] == 1 && sums[2] == 0);
    }
}

TEST(the_first_use_of_an_excluded_type_between_loops_is_noticed) {
    World world;
    // Nothing stands in for the excluded type but the first, which does not change.
    const Entity first = world.spawn(Common{1});
    CHECK(world.spawn(Common{2}));
    for (int round = 0; round < 6; ++round) {
        CHECK(round != 3 || world.emplace<Unseen>(first, 0));
        int sum = 0;
        world.each<Common, tessera::Without<Unseen>>([&](Common& it) { sum += it.number; });
        CHECK(sum == (round < 3 ? 3 : 2));
    }
}

namespace {

template <std::size_t Number>
struct Numbered {
    std::size_t number;
};
template <std::size_t Number>
struct Marker {};

/// So many keys that some collide: both those of the types, and those of the loops.
template <std::size_t... Number>
void useMany(World& world, std::index_sequence<Number...> /*numbers*/) {
    for (std::size_t round = 1; round <= 4; ++round) {
        const Entity entity = world.create();
        const bool added[] = {world.emplace<Numbered<Number>>(entity, Number)->number == Number...,
                              world.emplace<Marker<Number>>(entity, Marker<Number>{}) !=
                                  nullptr...};
        CHECK(std::count(std::begin(added), std::end(added), false) == 0);
        for (int again = 0; again < 2; ++again) {
            std::size_t sums[sizeof...(Number)] = {};
            (world.each<Numbered<Number>>([&](auto& it) { sums[Number] += it.number; }), ...);
            CHECK(((sums[Number] == round * Number) && ...));
        }
    }
}

} // namespace

TEST(keys_that_collide_keep_their_own_types_and_matches) {
    World world;
    useMany(world, std::make_index_sequence<100>());
    CHECK(world.validate());
}
