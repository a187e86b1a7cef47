// Loops, queries and sorting, with bodies that change the world.
// test-flags: -pthread
// test-variant: optimised -O2
#include <algorithm>
#include <functional>
#include <thread>
#include <vector>

#include "world_values.hpp"

using tessera::IncludeDisabled;
using tessera::Optional;
using tessera::With;
using tessera::Without;

namespace {

struct Twin {
    int number;
};
struct Frozen {};
struct Unseen {
    int number;
};
struct Failure {};

/// Entity number i has T{i} and Twin{i}. Every `stride`th entity is one of them.
template <class T>
std::vector<Entity> populate(World& world, int count, int stride = 1) {
    std::vector<Entity> entities;
    for (int at = 0; at < count * stride; ++at) {
        const Entity entity = world.create();
        if (at % stride == 0) {
            CHECK(world.emplace<T>(entity, at / stride) &&
                  world.emplace<Twin>(entity, at / stride));
            entities.push_back(entity);
        }
    }
    return entities;
}

using Visit = std::function<void(Entity, int)>;

/// One component type, behind calls, so that each scenario is compiled once.
struct Subject {
    World& world;
    std::vector<Entity> entities;
    std::function<void(const Visit&)> loop;
    std::function<Entity(int)> spawn;
    std::function<bool(Entity)> remove;
};

template <class T>
void loopIn(int style, World& world, const Visit& visit) {
    const auto body = [&](Entity entity, T& value) { visit(entity, value.value()); };
    tessera::Query<T> query = world.query<T>();
    if (style == 0) {
        world.each<T>(body);
    } else if (style == 1) {
        query.each([](T& /*value*/) {}); // The second loop runs on kept matches.
        query.each(body);
    } else {
        for (auto [entity, value] : query) {
            body(entity, value);
        }
    }
}

/// Runs a scenario for every type and way of looping, on dense and on scattered entities.
void forEveryLoop(const std::function<void(Subject&)>& scenario) {
    forEveryType([&](World& world, auto named) {
        using T = TYPE_OF(named);
        for (int round = 0; round < 9; ++round) {
            world = World();
            const int strides[] = {1, 3, 40};
            Subject subject{world, populate<T>(world, 600, strides[round / 3]),
                            [&](const Visit& visit) { loopIn<T>(round % 3, world, visit); },
                            [&](int number) { return world.spawn(T{number}); },
                            [&](Entity entity) { return world.remove<T>(entity); }};
            scenario(subject);
        }
    });
}

std::vector<int> numbers(int first, int end, int step = 1) {
    std::vector<int> all;
    for (int number = first; number != end; number += step) {
        all.push_back(number);
    }
    return all;
}

} // namespace

TEST(a_loop_whose_first_visit_destroys_everything_ends) {
    forEveryLoop([](Subject& subject) {
        int visits = 0;
        subject.loop([&](Entity /*entity*/, int /*number*/) {
            ++visits;
            CHECK(subject.world.destroy(subject.entities.data(), subject.entities.size()) == 600);
        });
        CHECK(visits == 1);
    });
}

TEST(what_is_destroyed_or_removed_ahead_is_not_visited) {
    forEveryLoop([](Subject& subject) {
        std::vector<int> seen;
        subject.loop([&](Entity entity, int number) {
            const auto at = static_cast<std::size_t>(number);
            CHECK(entity == subject.entities[at]);
            seen.push_back(number);
            CHECK(subject.world.destroy(subject.entities[at + 2]));
            CHECK(subject.remove(subject.entities[at + 1]));
        });
        CHECK(seen == numbers(0, 600, 3));
    });
}

TEST(entities_created_during_a_loop_are_not_visited) {
    forEveryLoop([](Subject& subject) {
        std::vector<int> seen;
        subject.loop([&](Entity /*entity*/, int number) {
            seen.push_back(number);
            // The newcomer may take the index that has just been freed, ahead of the loop.
            CHECK(subject.world.destroy(subject.entities.at(static_cast<std::size_t>(number) + 1)));
            CHECK(subject.spawn(-5) && subject.spawn(-5));
        });
        CHECK(seen == numbers(0, 600, 2));
    });
}

TEST(a_body_may_throw_nest_a_loop_or_clear_the_world) {
    forEveryLoop([](Subject& subject) {
        CHECK_THROWS(Failure, subject.loop([&](Entity entity, int number) {
            CHECK(subject.world.destroy(entity));
            if (number == 9) {
                throw Failure();
            }
        }));
        std::vector<int> outer, inner;
        subject.loop([&](Entity /*entity*/, int number) {
            outer.push_back(number);
            if (number == 10) {
                subject.loop([&](Entity entity, int other) {
                    inner.push_back(other);
                    CHECK(other % 2 == 0 || subject.world.destroy(entity));
                });
            } else if (number == 20) {
                CHECK(subject.world.clear() && subject.spawn(-5));
            }
        });
        CHECK(inner == numbers(10, 600) && outer == numbers(10, 22, 2));
    });
}

TEST(terms_filter_and_offer_what_they_name) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const std::vector<Entity> entities = populate<T>(world, 600);
        for (std::size_t at = 0; at < 600; ++at) {
            CHECK(at % 2 != 0 || world.emplace<Frozen>(entities[at]));
            CHECK(at % 3 != 0 || world.remove<T>(entities[at]));
        }
        CHECK(world.disable<T>(entities[1]) && world.get<T>(entities[1])->value() == 1);
        CHECK(world.query<T, With<Frozen>>().count() == 200);
        CHECK(world.query<Without<Frozen>, T>().count() == 199);
        CHECK(world.query<Without<Frozen>, IncludeDisabled<T>>().count() == 200);
        CHECK(world.query<Twin, Without<T>>().count() == 201);
        CHECK(world.query<Twin, IncludeDisabled<Without<T>>>().count() == 200);

        int visits = 0, found = 0;
        std::as_const(world).each<Optional<T>, Twin, Without<Unseen>>(
            [&](const T* value, const Twin& twin) {
                CHECK(value == nullptr || value->value() == twin.number);
                ++visits;
                found += value != nullptr;
            });
        CHECK(visits == 600 && found == 399);
        CHECK(world.enable<T>(entities[1]) && world.query<T>().count() == 400);
    });
}

TEST(a_body_stops_its_loop_and_may_bring_in_a_type_that_it_excludes) {
    World world;
    const std::vector<Entity> entities = populate<Plain<Layout::Auto>>(world, 10);
    std::vector<int> seen;
    world.each<Twin, Without<Unseen>>([&](auto& twin) {
        seen.push_back(twin.number);
        world.emplace<Unseen>(entities[static_cast<std::size_t>(twin.number) + 1], 0);
        return twin.number < 6;
    });
    CHECK(seen == numbers(0, 8, 2));
    std::vector<Entity> all;
    world.each<>([&](Entity entity) { all.push_back(entity); });
    CHECK(all == entities);
}

TEST(runs_hand_out_each_match_once_with_its_own_values) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        for (const int stride : {1, 3, 40}) {
            world = World();
            const std::vector<Entity> entities = populate<T>(world, 600, stride);
            std::vector<Entity> seen;
            world.eachRun<const T, Optional<Unseen>, Twin>(
                [&](tessera::EntityRun run, const T* values, Unseen* unseen, Twin* twins) {
                    for (std::size_t at = 0; at < run.size(); ++at) {
                        CHECK(values[at].value() == twins[at].number && unseen == nullptr);
                        seen.push_back(run[at]);
                    }
                    CHECK(world.spawn(T{-5}, Twin{-5}) && world.destroy(seen.back()));
                });
            CHECK(seen == entities);
        }
    });
}

TEST(spawned_neighbours_come_in_long_runs) {
    World world;
    for (int at = 0; at < 5000; ++at) {
        CHECK(world.spawn(Twin{at}, Unseen{1}) && world.spawn(Twin{at}));
    }
    tessera::Query<Twin, const Unseen> query = world.query<Twin, const Unseen>();
    std::size_t runs = 0, total = 0;
    const auto tally = [&](std::size_t count, const Twin* /*twins*/, const Unseen* /*others*/) {
        ++runs;
        total += count;
    };
    query.eachRun(tally);
    std::as_const(query).eachRun(tally);
    std::as_const(world).eachRun<Twin, Unseen>(tally);
    CHECK(total == 15000 && runs < 150);
}

TEST(a_query_follows_changes_and_may_outlive_its_world) {
    tessera::TypeBinding<Twin, Frozen> query;
    CHECK(!query && query.count() == 0);
    const auto sum = [&query] {
        int total = 0;
        query.each([&](Twin& twin, Frozen& /*frozen*/) { total += twin.number; });
        return total;
    };
    {
        World world;
        query = world.query<Twin, Frozen>();
        const Entity first = world.spawn(Twin{1}, Frozen{});
        CHECK(query && query.native() != nullptr && sum() == 1 && sum() == 1 && sum() == 1);
        CHECK(world.spawn(Frozen{}, Twin{2}) && sum() == 3 && sum() == 3);
        CHECK(world.query<Frozen, Twin>().count() == 2);
        CHECK(world.disable<Frozen>(first) && sum() == 2);
    }
    CHECK(!query && query.count() == 0 && sum() == 0 && query.begin() == query.end());
}

TEST(each_entity_keeps_its_own_pair_after_a_sort) {
    forPackedTypes([](World& world, auto named) {
        using T = TYPE_OF(named);
        const std::vector<Entity> entities = populate<T>(world, 600, 2);
        CHECK(world.sort<T>([](const T& a, const T& b) { return a.value() > b.value(); }));
        std::vector<int> seen;
        const auto note = [&](Entity entity, const T& value, const Twin& twin) {
            CHECK(value.value() == twin.number && world.get<Twin>(entity) == &twin);
            seen.push_back(twin.number);
        };
        world.each<T, Twin>(note);
        CHECK(std::exchange(seen, {}) == numbers(0, 600));
        CHECK(world.eachInOrder<T, Twin>(note));
        CHECK(std::exchange(seen, {}) == numbers(599, -1, -1));
        CHECK(world.query<T, Twin>().eachInOrder(note) && seen == numbers(599, -1, -1));
    });
}

TEST(a_loop_in_packed_order_lets_removals_wait_and_refuses_adds) {
    forPackedTypes([](World& world, auto named) {
        using T = TYPE_OF(named);
        const auto rising = [](const T& a, const T& b) { return a.value() < b.value(); };
        const std::vector<Entity> entities = populate<T>(world, 600);
        const Entity spare = world.create();
        std::vector<int> seen;
        CHECK_THROWS(Failure, world.eachInOrder<T>([&](T& value) {
            const int number = value.value();
            seen.push_back(number);
            CHECK(world.destroy(entities[static_cast<std::size_t>(number) + 1]));
            CHECK(value.value() == number);
            CHECK(world.tryEmplace<T>(spare, 0).status() == Status::Busy && !world.sort<T>(rising));
            if (number == 598) {
                throw Failure();
            }
        }));
        CHECK(seen == numbers(0, 600, 2) && world.getSparseSet<T>().values().size() == 300);
        CHECK(world.emplace<T>(spare, 0) && world.sort<T>(rising));
    });
}

TEST(a_comparator_that_throws_or_contradicts_itself_loses_nothing) {
    forPackedTypes([](World& world, auto named) {
        using T = TYPE_OF(named);
        const std::vector<Entity> entities = populate<T>(world, 600);
        unsigned calls = 0;
        CHECK_THROWS(Failure, world.sort<T>([&](const T& a, const T& b) {
            CHECK(!world.destroy(entities[0]));
            return ++calls == 900 ? throw Failure() : a.value() > b.value();
        }));
        const tessera::Span<const Entity> order = world.getSparseSet<T>().entities();
        CHECK(std::equal(order.begin(), order.end(), entities.begin(), entities.end()));
        CHECK(world.sort<T>([&](const T&, const T&) { return ++calls * 2654435761U >> 31 != 0; }));
        for (const Entity entity : entities) {
            CHECK(world.get<T>(entity)->value() == world.get<Twin>(entity)->number);
        }
    });
}

TEST(arranged_packed_types_share_one_run) {
    using A = Plain<Layout::Packed>;
    using B = Owner<Layout::Packed>;
    World world;
    const std::vector<Entity> entities = populate<A>(world, 200, 2);
    for (int at = 199; at >= 100; --at) {
        CHECK(world.emplace<B>(entities[static_cast<std::size_t>(at)], at));
    }
    CHECK(world.arrange<A, B>());
    int runs = 0;
    world.eachRun<A, B>([&](std::size_t count, A* a, B* b) {
        runs += 1;
        CHECK(count == 100 && a[0].value() == 100 && b[99].value() == 199);
    });
    CHECK(runs == 1);
    std::vector<int> seen;
    world.each<A, B>([&](Entity entity, A& /*a*/, B& b) {
        seen.push_back(b.value());
        CHECK(world.destroy(entity));
    });
    CHECK(seen == numbers(100, 200));
}

TEST(threads_read_at_once_even_a_type_that_the_world_has_not_seen) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const std::vector<Entity> entities = populate<T>(world, 600);
        const tessera::Query<const T> query = world.query<const T>();
        const std::size_t memory = world.memoryUse(), types = world.typeIds().size();
        const auto read = [&, &shared = std::as_const(world)] {
            int sum = 0;
            for (const Entity entity : entities) {
                CHECK(shared.isValid(entity) && !shared.has<Unseen>(entity));
                sum += shared.get<T>(entity)->value();
            }
            shared.each<Unseen>([](const Unseen& /*unseen*/) { CHECK(false); });
            query.each([&](const T& value) { sum -= value.value(); });
            CHECK(sum == 0 && shared.count<Unseen>() == 0 && !shared.getSparseSet<Unseen>());
            CHECK(shared.singleton<Unseen>() == nullptr);
        };
        std::thread first(read), second(read);
        first.join();
        second.join();
        CHECK(world.memoryUse() == memory && world.typeIds().size() == types);
    });
}
