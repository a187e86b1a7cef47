// Which changes kept matches must notice, when most are to a type that everything has.
#include <algorithm>
#include <iterator>
#include <random>
#include <utility>
#include <vector>

#include "world_values.hpp"

namespace {

using Entities = std::vector<Entity>;

struct Common {
    int number;
};
struct Rare {
    int number;
};
struct Extra {
    int number;
};

/// Four blocks in which all have a `Common`, and every hundredth a `Rare`. The newest has neither.
struct Town {
    World world;
    Entities all;

    Town() {
        for (int number = 0; number < 1000; ++number) {
            all.push_back(world.create());
            CHECK(world.emplace<Common>(all.back(), number));
            CHECK(number % 100 != 0 || world.emplace<Rare>(all.back(), number));
        }
        CHECK(world.create());
    }

    /// Loops often enough for the matches to be kept, and checks them against lookups.
    template <class... Filters>
    std::size_t matches() {
        Entities seen;
        for (int round = 0; round < 3; ++round) {
            seen.clear();
            world.each<Rare, Common, tessera::Optional<Extra>, Filters...>(
                [&](Entity entity, Rare& rare, Common& common, Extra* extra) {
                    CHECK(&rare == world.get<Rare>(entity) && &common == world.get<Common>(entity));
                    CHECK(extra == world.get<Extra>(entity));
                    seen.push_back(entity);
                });
        }
        return seen.size();
    }
};

} // namespace

TEST(entities_without_the_rarest_type_come_and_go_without_an_update) {
    Town town;
    CHECK(town.matches() == 10);
    const auto query = town.world.query<Rare, Common>();
    tsr_cursor cursor;
    // A loop may go on after its own entity only while its matches have not been rewritten.
    const auto outlastsUpdate = [&](auto change) {
        tsr_cursor inner;
        tsr_batch batch;
        CHECK(tsr_query_first_batch(query.native(), &cursor, true, &batch) == TSR_DONE);
        const Entity changed = change();
        CHECK(tsr_query_first_batch(query.native(), &inner, true, &batch) == TSR_DONE);
        return tsr_cursor_resume(&cursor, changed.bits()) == TSR_OK;
    };
    const auto destroying = [&](std::size_t at) {
        return [&town, at] {
            CHECK(town.world.destroy(town.all[at]));
            return town.all[at];
        };
    };
    CHECK(outlastsUpdate(destroying(1)));
    CHECK(outlastsUpdate([&] {
        const Entity entity = town.world.create();
        CHECK(town.world.emplace<Common>(entity, 0));
        return entity;
    }));
    // An observer has each component removed on its own.
    town.world.onRemove<Common>([](Entity, Common&) {});
    CHECK(outlastsUpdate(destroying(2)) && town.matches() == 10);
    CHECK(!outlastsUpdate(destroying(100)) && town.matches() == 9);
}

TEST(a_loop_on_stale_matches_outlasts_an_update_in_a_visit_that_changes_nothing) {
    // With two, the loop has gone on once without asking.
    for (const std::size_t changes : {1U, 2U}) {
        Town town;
        World& world = town.world;
        std::vector<int> seen;
        const auto body = [&](Entity entity, Rare& rare, Common&) {
            seen.push_back(rare.number);
            std::size_t left = 0;
            if (seen.size() <= changes) {
                CHECK(world.remove<Rare>(entity));
            } else {
                world.each<Rare, Common>([&](Rare&, Common&) { ++left; });
                CHECK(left == 10 - changes);
            }
        };
        const std::vector<int> all{0, 100, 200, 300, 400, 500, 600, 700, 800, 900};
        world.query<Rare, Common>().each(body);
        CHECK(seen == all);

        for (std::size_t at = 0; at < changes; ++at) {
            CHECK(world.emplace<Rare>(town.all[at * 100], all[at]));
        }
        seen.clear();
        world.addSystem<Rare, Common>({"strip"}, body);
        world.update(1);
        CHECK(seen == all);
    }
}

TEST(an_edit_of_the_common_type_is_noticed) {
    Town town;
    CHECK(town.matches() == 10);
    CHECK(town.world.remove<Common>(town.all[300]) && town.matches() == 9);
    CHECK(town.world.emplace<Common>(town.all[300], 0) && town.matches() == 10);
    CHECK(town.world.disable<Common>(town.all[700]) && town.matches() == 9);
}

TEST(a_loop_may_run_between_the_components_of_a_new_entity) {
    Town town;
    CHECK(town.world.registerComponent<Extra>());
    const Entity entity = town.world.create();
    CHECK(town.world.emplace<Rare>(entity, 0));
    CHECK(town.matches() == 10 && town.matches<tessera::Without<Extra>>() == 10);
    CHECK(town.world.emplace<Common>(entity, 0));
    CHECK(town.matches() == 11 && town.matches<tessera::Without<Extra>>() == 11);
    CHECK(town.world.emplace<Extra>(entity, 0) && town.world.create());
    CHECK(town.matches() == 11 && town.matches<tessera::Without<Extra>>() == 10);
}

TEST(a_loop_may_run_between_the_components_of_an_entity_that_is_being_destroyed) {
    Town town;
    const auto count = [&] {
        int found = 0;
        town.world.each<Rare, tessera::Without<LastWord>>([&](Rare&) { ++found; });
        return found;
    };
    int meanwhile = 0;
    CHECK(town.world.emplace<LastWord>(town.all[500], [&] { meanwhile = count(); }));
    CHECK(count() == 9 && count() == 9);
    CHECK(town.world.destroy(town.all[500]));
    CHECK(meanwhile == 10 && count() == 9);
}

TEST(a_change_is_noticed_although_its_page_has_closed) {
    Town town;
    const Entity entity = town.all[600];
    CHECK(town.world.emplace<Extra>(entity, 0));
    CHECK(town.matches<tessera::Without<Extra>>() == 9);
    CHECK(town.world.remove<Extra>(entity));
    CHECK(town.matches<tessera::Without<Extra>>() == 10);

    // Also if it has opened again, for a value that is not there yet.
    CHECK(town.world.emplace<Extra>(entity, 0));
    CHECK(town.matches<tessera::Without<Extra>>() == 9);
    CHECK(town.world.remove<Extra>(entity));
    const tsr_entity neighbour = town.all[601].bits();
    const tsr_type type = town.world.typeId<Extra>();
    void* slot = nullptr;
    CHECK(tsr_world_reserve(town.world.native(), neighbour, type, &slot) == TSR_OK);
    CHECK(town.matches<tessera::Without<Extra>>() == 10);
    CHECK(tsr_world_cancel(town.world.native(), neighbour, type) == TSR_OK);
}

TEST(a_system_goes_on_after_changing_its_entity_and_looping_over_the_same_terms) {
    Town town;
    World& world = town.world;
    std::vector<int> seen;
    world.addSystem<Rare, Common>({"strip"}, [&](Entity entity, Rare& rare, Common&) {
        seen.push_back(rare.number);
        CHECK(world.remove<Rare>(entity));
        std::size_t left = 0;
        world.each<Rare, Common>([&](Rare&, Common&) { ++left; });
        CHECK(left + seen.size() == 10);
    });
    world.update(1);
    CHECK(seen == (std::vector<int>{0, 100, 200, 300, 400, 500, 600, 700, 800, 900}));
}

TEST(a_body_that_sums_integers_still_has_its_changes_noticed) {
    Town town;
    std::uint64_t visits = 0;
    unsigned char odd = 0;
    town.world.each<Common>([&](Common& common) {
        ++visits;
        odd |= static_cast<unsigned char>(common.number % 2);
        town.world.destroy(town.all[static_cast<std::size_t>(common.number) + 1]);
    });
    CHECK(visits == 500 && odd == 0);
}

TEST(the_first_use_of_a_type_stops_only_a_loop_that_may_be_waiting_for_it) {
    Town town;
    const tsr_term terms[] = {{town.world.typeId<Rare>(), 0}, {TSR_NO_TYPE, TSR_TERM_WITHOUT}};
    tsr_cursor settled;
    tsr_cursor waiting;
    CHECK(tsr_cursor_begin(&settled, town.world.native(), terms, 1) == TSR_OK);
    CHECK(tsr_cursor_begin(&waiting, town.world.native(), terms, 2) == TSR_OK);
    CHECK(town.world.emplace<Extra>(town.all[0], 0));
    CHECK(tsr_cursor_resume(&settled, town.all[0].bits()) == TSR_OK);
    CHECK(tsr_cursor_resume(&waiting, town.all[0].bits()) == TSR_ERR_STALE);
}

TEST(matches_that_swell_and_dwindle_stay_right_and_settle_in_their_memory) {
    struct Bulky {
        int numbers[64];
    };
    World world;
    Entities all;
    for (int number = 0; number < 6000; ++number) {
        all.push_back(world.create());
        CHECK(world.emplace<Common>(all.back(), number));
    }
    // One loop gets runs and lists, and the other rows.
    const auto check = [&](auto type) {
        using T = decltype(type);
        std::size_t count = 0;
        int last = -1;
        world.each<T, Common>([&](Entity entity, T& value, Common& common) {
            CHECK(&value == world.get<T>(entity) && &common == world.get<Common>(entity));
            CHECK(std::exchange(last, common.number) < common.number);
            ++count;
        });
        CHECK(count == world.count<T>());
    };
    std::size_t settled = 0;
    for (std::size_t cycle = 0; cycle < 12; ++cycle) {
        for (std::size_t round = 0; round < 40; ++round) {
            // Each of a few stretches gets a new share, which is small in most rounds.
            const std::size_t first = round * 1700 % 5000, step = round % 5 == 0 ? 3 + round : 90;
            for (std::size_t at = first; at < first + 900; ++at) {
                world.remove<Rare, Bulky>(all[at]);
                CHECK(at % step != 0 || world.emplace<Bulky>(all[at]));
                CHECK((at % step == 0) == (round % 2 == 0) || world.emplace<Rare>(all[at], 0));
            }
            check(Rare{});
            check(Bulky{});
        }
        CHECK(cycle < 4 || world.memoryUse() == settled);
        settled = world.memoryUse();
    }
}

TEST(crowded_blocks_that_gain_and_lose_a_few_matches_stay_right) {
    struct Bulky {
        int numbers[300];
    };
    struct Flag {};
    World world;
    Entities all;
    std::minstd_rand random(7);
    const auto give = [&](Entity entity, unsigned percent) {
        const auto set = [&](auto value) {
            world.remove<decltype(value)>(entity);
            CHECK(random() % 100 >= percent || world.emplace<decltype(value)>(entity, value));
        };
        set(Rare{});
        set(Bulky{});
        set(Flag{});
    };
    for (int number = 0; number < 1500; ++number) {
        all.push_back(world.create());
        CHECK(world.emplace<Common>(all.back(), number));
        // Blocks with few matches lie between the crowded ones.
        give(all.back(), number / 256 % 3 == 1 ? 4 : 40);
    }
    const auto having = [&](auto type) {
        Entities found;
        std::copy_if(all.begin(), all.end(), std::back_inserter(found),
                     [&](Entity entity) { return world.has<decltype(type)>(entity); });
        return found;
    };
    // A list, a list without values, rows, and rows with an optional term.
    const auto check = [&] {
        Entities seen[4];
        world.each<Rare, Common>([&](Entity entity, Rare& rare, Common& common) {
            CHECK(&rare == world.get<Rare>(entity) && &common == world.get<Common>(entity));
            seen[0].push_back(entity);
        });
        world.each<tessera::With<Flag>>([&](Entity entity) { seen[1].push_back(entity); });
        world.each<Bulky, Common>([&](Entity entity, Bulky& bulky, Common& common) {
            CHECK(&bulky == world.get<Bulky>(entity) && &common == world.get<Common>(entity));
            seen[2].push_back(entity);
        });
        world.each<Rare, tessera::Optional<Bulky>>([&](Entity entity, Rare& rare, Bulky* bulky) {
            CHECK(&rare == world.get<Rare>(entity) && bulky == world.get<Bulky>(entity));
            seen[3].push_back(entity);
        });
        CHECK(seen[0] == having(Rare{}) && seen[1] == having(Flag{}));
        CHECK(seen[2] == having(Bulky{}) && seen[3] == seen[0]);
    };
    for (unsigned round = 0; round < 160; ++round) {
        // The spans outgrow their room in some stretches of rounds, and dwindle in the others.
        for (unsigned change = 0; change < 1 + round % 13; ++change) {
            Entity& entity = all[random() % all.size()];
            if (change % 4 == 3) {
                CHECK(world.destroy(entity));
                entity = world.create();
                CHECK(world.emplace<Common>(entity, 0));
            }
            give(entity, round / 40 % 2 == 0 ? 100 : 0);
        }
        std::sort(all.begin(), all.end(),
                  [](Entity left, Entity right) { return left.index() < right.index(); });
        check();
        // An update inside a loop must leave that loop's rows as they are.
        const Entities before = having(Bulky{});
        Entities seen;
        world.each<Bulky, Common>([&](Entity entity, Bulky&, Common&) {
            seen.push_back(entity);
            if (round % 8 == 0 && seen.size() == 3) {
                CHECK(world.remove<Bulky>(entity));
                check();
            }
        });
        CHECK(seen == before);
    }
}

TEST(a_block_whose_runs_were_cut_short_by_an_update_is_later_replaced_whole) {
    World world;
    Entities all;
    for (int number = 0; number < 512; ++number) {
        all.push_back(world.create());
        // The first block has both types, and no match.
        CHECK(number == 0 || world.emplace<Common>(all.back(), number));
    }
    CHECK(world.emplace<Rare>(all[0], 0) && world.create());
    const auto matchOnly = [&](auto chosen) {
        Entities expected;
        for (std::size_t offset = 0; offset < 256; ++offset) {
            const Entity entity = all[256 + offset];
            if (chosen(offset)) {
                CHECK(world.has<Rare>(entity) || world.emplace<Rare>(entity, 0));
                expected.push_back(entity);
            } else {
                world.remove<Rare>(entity);
            }
        }
        for (int round = 0; round < 3; ++round) {
            Entities seen;
            world.each<Rare, Common>(
                [&](Entity entity, Rare&, Common&) { seen.push_back(entity); });
            CHECK(seen == expected);
        }
    };
    matchOnly([](std::size_t offset) { return offset < 200; });
    // Only the first of these runs fits where the old one was, and the rest would suit a list.
    matchOnly([](std::size_t offset) { return offset < 200 || offset % 8 > 4; });
    matchOnly([](std::size_t offset) { return offset > 200 && offset % 8 > 4; });
}
