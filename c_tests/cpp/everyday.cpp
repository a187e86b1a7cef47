// Setting and getting, queries as views, chosen handles, activity and observers of entities.
#include <algorithm>
#include <memory>
#include <set>

#include "changes.hpp"

using tessera::ScopedObserver;

namespace {

struct Speed {
    float value;
};
struct Marker {};

template <Layout L>
struct Target {
    Entity entity;
};
template <Layout L>
struct Squad {
    std::string name;
    Entity first, second, third;

    // A merge, and so a command buffer, looks only into a type that can be loaded.
    void Serialize(std::ostream& out) const { out << name; }
    void Deserialize(std::istream& in) { in >> name; }
};

} // namespace

TEST(set_adds_or_replaces_and_only_a_replacement_is_an_update) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        std::string heard;
        world.onAdd<T>([&](Entity, T& value) { heard += "a" + std::to_string(value.value()); });
        world.onUpdate<T>([&](Entity, T& value) { heard += "u" + std::to_string(value.value()); });
        const Entity entity = world.create(), bare = world.create();
        T* first = world.set<T>(entity, 1);
        CHECK(first != nullptr && world.set<T>(entity, 2) == first && world.replace<T>(entity, 3));
        CHECK(world.patch<T>(entity, [](T& value) { value = T{4}; }) == first);
        CHECK(world.markChanged<T>(entity) && world.at<T>(entity).value() == 4);
        CHECK(!world.patch<T>(bare) && !world.markChanged<T>(bare) && !world.set<T>({}, 1));
        Commands commands = world.makeCommands();
        CHECK(commands.set<T>(entity, 5) && commands.set<T>(bare, 6) && commands.set<T>(bare, 7));
        CHECK(commands.destroy(bare) && commands.set<T>(bare, 8));
        CHECK(world.apply(commands)->skipped == 1);
        CHECK_STR_EQ(heard.c_str(), "a1u2u3u4u4u5a6u7");
    });
}

TEST(an_observer_of_updates_may_throw_or_remove_the_component) {
    World world;
    const Entity entity = world.spawn(Score{0});
    auto changed = world.query<Changed<const Score>>();
    world.onUpdate<Score>([&](Entity updated, Score& score) {
        if (score.points == 1) {
            throw std::runtime_error("observer");
        }
        world.remove<Score>(updated);
    });
    CHECK(read(changed).size() == 1);
    CHECK_THROWS(std::runtime_error, world.set<Score>(entity, 1));
    CHECK(world.at<Score>(entity).points == 1 && changed.contains(entity));
    CHECK(world.set<Score>(entity, 2) == nullptr && !world.has<Score>(entity) && changed.empty());
}

TEST(several_types_are_got_tested_and_removed_at_once) {
    World world;
    const Entity entity = world.spawn(Score{1}, Speed{2});
    auto [score, marker] = world.get<Score, Marker>(entity);
    auto [sameScore, speed] = std::as_const(world).at<Score, Speed>(entity);
    CHECK(score == &sameScore && marker == nullptr && speed.value == 2);
    CHECK(world.has<Score, Speed>(entity) && !world.has<Score, Marker>(entity));
    CHECK(world.hasAny<Marker, Speed>(entity) && !world.hasAny<Marker, int>(entity));
    CHECK(world.remove<Marker, Score, Speed>(entity) == 2 && !world.hasAny<Score, Speed>(entity));
}

TEST(at_says_what_is_missing) {
    World world;
    const Entity entity = world.create();
    const auto failureOf = [&](Entity asked) {
        try {
            world.at<Score>(asked);
        } catch (const tessera::Error& error) {
            return std::string(error.what());
        }
        return std::string();
    };
    CHECK_STR_EQ(failureOf(entity).c_str(), "entity 0:1 has no Score");
    CHECK_CONTAINS(failureOf(Entity(0, 2)).c_str(), "is not alive");
}

TEST(a_handle_that_carries_its_world_has_the_same_calls) {
    World world;
    const tessera::GameObject object(world);
    auto changed = world.query<Changed<const Score>>();
    CHECK(object.set<Score>(1) && object.set<Speed>(2.F) && read(changed).size() == 1);
    CHECK(object.patch<Score>([](Score& score) { ++score.points; }) && read(changed).size() == 1);
    CHECK(object.markChanged<Score>() && !changed.empty() && object.at<Score>().points == 2);
    const tessera::EntityRef ref(world, object.entity());
    CHECK(std::get<1>(ref.get<Score, Speed>()) == &std::get<1>(ref.at<Score, Speed>()));
    CHECK(ref.setActive(false) && !ref.isActive() && !ref.isActiveSelf() && changed.empty());
    CHECK(ref.has<Score, Speed>() && ref.remove<Score, Speed>() == 2 && !ref.hasAny<Score>());
    CHECK_THROWS(tessera::Error, tessera::GameObject().at<Score>());
}

TEST(clearing_a_type_heeds_no_veto_and_spares_new_entities) {
    struct Stubborn {
        bool onRemove() { return false; }
    };
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entities all = spawnMany<T>(world, 300);
        Entity late;
        CHECK(world.emplace<Stubborn>(all[0]) && world.disable<T>(all[1]));
        ScopedObserver spawning(world, world.onRemove<T>([&](Entity entity, T& /*value*/) {
            late = entity == all[0] ? spawnMany<T>(world, 1)[0] : late;
        }));
        CHECK(world.clear<T, Stubborn, Marker>() && world.count<Stubborn>() == 0);
        CHECK(world.count<T>() == 1 && world.has<T>(late) && world.entityCount() == 301);
    });
}

TEST(a_loop_notices_that_its_body_has_cleared_a_type) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entities all = spawnMany<T>(world, 700);
        for (int round = 0; round < 3; ++round) {
            int visits = 0;
            world.each<T>(
                [&](T& /*value*/) { CHECK(++visits < 300 || round < 2 || world.clear<T>()); });
            CHECK(visits == (round < 2 ? 700 : 300));
        }
        CHECK(world.count<T>() == 0 && tsr_world_validate(world.native(), nullptr) == TSR_OK);
        CHECK(world.emplace<T>(all[5], 1) && world.query<T>().first() == all[5]);
    });
}

TEST(a_query_works_as_a_view) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        auto view = world.query<T, tessera::Without<Marker>>();
        CHECK(view.empty() && !view.first());
        const Entities all = spawnMany<T>(world, 600);
        CHECK(world.emplace<Marker>(all[0]) && view.first() == all[1] && !view.empty());
        CHECK(view.contains(all[1]) && !view.contains(all[0]) && !view.contains({}));
        CHECK(view.template get<T>(all[0]) == world.get<T>(all[0]) && !view.template get<T>({}));
        int expected = 1;
        for (const Entity entity : view.entities()) {
            CHECK(view.template at<T>(entity).value() == expected);
            CHECK(world.destroy(entity) &&
                  (expected == 599 || world.destroy(all[entity.index() + 1])));
            expected += 2;
        }
        CHECK(expected == 601 && view.empty());
        CHECK_THROWS(tessera::Error, view.template at<T>(all[1]));
    });
}

TEST(a_view_follows_its_world_through_growth_a_shrink_and_a_restore) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        auto view = world.query<T, tessera::Optional<Speed>>();
        Entities all;
        const auto agrees = [&] {
            return std::all_of(all.begin(), all.end(), [&](Entity entity) {
                return view.template get<T, Speed>(entity) == world.get<T, Speed>(entity);
            });
        };
        for (int round = 0; round < 12; ++round) {
            const Entities more = spawnMany<T>(world, 500);
            all.insert(all.end(), more.begin(), more.end());
            CHECK(world.emplace<Speed>(more[1], 1.0F) && world.destroy(more[0]) && agrees());
        }
        CHECK(world.emplace<Marker>(all[1]) && world.emplace<Score>(all[1], 1) && agrees());
        const tessera::Snapshot snapshot = world.snapshot();
        CHECK(world.destroy(all.data() + 300, all.size() - 300) != 0);
        CHECK(world.shrink() && agrees() && !view.template get<T>(all.back()));
        CHECK(world.restore(snapshot) && agrees() && view.template get<T>(all.back()));
    });
}

TEST(a_view_may_be_temporary_or_outlive_its_world) {
    auto world = std::make_unique<World>();
    const Entity entity = world->spawn(Score{1}, Speed{2});
    Entities seen;
    for (const Entity match : world->query<Score>().entities()) {
        seen.push_back(match);
    }
    auto view = world->query<Score, const Speed>();
    static_assert(
        std::is_same_v<decltype(view.at<Score, Speed>(entity)), std::tuple<Score&, const Speed&>>);
    CHECK(Entities(view.entities().begin(), view.entities().end()) == seen && seen.size() == 1);
    CHECK(std::get<1>(view.get<Score, Speed>(entity))->value == 2);
    world.reset();
    CHECK(!view.get<Score>(entity) && view.empty() && !view.contains(entity));
    CHECK(view.entities().begin() == view.entities().end());
}

TEST(a_destroyed_handle_comes_back_and_create_never_repeats_one) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity old = spawnMany<T>(world, 1)[0];
        const tessera::Reference<T> reference = world.reference<T>(old);
        std::set<Entity> made{old};
        CHECK(world.destroy(old));
        for (int round = 0; round < 3; ++round) {
            const Entity next = world.create();
            CHECK(next.index() == old.index() && made.insert(next).second);
            CHECK(world.createAt(old).status() == Status::AlreadyPresent && world.destroy(next));
            CHECK(world.createAt(old).value() == old && !world.isValid(next));
            CHECK(!world.has<T>(old) && world.emplace<T>(old, 1) && !reference);
            CHECK(world.destroy(old) && world.validate());
        }
    });
}

TEST(a_far_index_is_refused_at_once_unless_the_limit_allows_it) {
    HostMemory memory;
    World world(memory.options());
    const long calls = memory.calls;
    CHECK(world.createAt(Entity((1U << 31U) - 1, 1)).status() == Status::Limit);
    CHECK(world.createAt({}).status() == Status::InvalidArgument);
    CHECK(world.reserveIndices(1, SIZE_MAX).status() == Status::Limit);
    CHECK(world.setIndexLimit(SIZE_MAX).status() == Status::Limit && world.setIndexLimit(1000));
    CHECK(world.createAt(Entity(1000, 1)).status() == Status::Limit && memory.calls == calls);
    CHECK(world.createAt(Entity(999, 7)) && world.entityCount() == 1 && world.validate());
}

TEST(chosen_handles_and_reserved_indices_survive_saves_and_snapshots) {
    World world;
    const Entity old = world.spawn(Score{0});
    CHECK(world.destroy(old) && world.destroy(world.create()) && world.createAt(old));
    CHECK(world.reserveIndices(2, 600) && world.createAt(Entity(300, 5)));
    const std::string bytes = bytesOf(world);
    const tessera::Snapshot snapshot = world.snapshot();
    const auto future = [&] {
        CHECK(world.destroy(old) && world.destroy(Entity(300, 5)));
        Entities made(300);
        CHECK(world.create(made.data(), made.size()));
        for (int number = 0; number < 300; ++number) {
            made.push_back(world.spawn(Score{number}));
        }
        for (const Entity entity : made) {
            CHECK(entity.index() < 2 || entity.index() >= 602);
            CHECK(entity.index() != 0 || entity.generation() == 3);
        }
        CHECK(world.validate());
        return made;
    };
    const Entities first = future();
    CHECK(world.restore(snapshot) && world.shrink() && future() == first);
    loadBytes(world, bytes);
    CHECK(bytesOf(world) == bytes && future() == first);
    CHECK(world.clear() && world.shrink() && world.create().index() == 0);
    CHECK(world.create().index() == 1 && world.create().index() == 602);
}

TEST(a_stand_in_inside_a_queued_value_names_the_new_entity) {
    const auto check = [](auto layout) {
        constexpr Layout chosen = decltype(layout)::value;
        World world;
        const Entity outsider = world.spawn(Target<chosen>{});
        Commands commands = world.makeCommands();
        const Entity leader = commands.spawn(Score{1});
        const Entity follower = commands.spawn(Target<chosen>{leader});
        CHECK(commands.emplace<Squad<chosen>>(leader, "red", leader, follower, outsider));
        CHECK(commands.set<Target<chosen>>(outsider, follower) && world.apply(commands));
        const Entity madeFollower = world.at<Target<chosen>>(outsider).entity;
        const Entity madeLeader = world.at<Target<chosen>>(madeFollower).entity;
        CHECK(world.at<Score>(madeLeader).points == 1);
        const auto& squad = world.at<Squad<chosen>>(madeLeader);
        CHECK(squad.first == madeLeader && squad.second == madeFollower && squad.third == outsider);
    };
    check(std::integral_constant<Layout, Layout::Auto>());
    check(std::integral_constant<Layout, Layout::Indexed>());
    check(std::integral_constant<Layout, Layout::Pooled>());
    check(std::integral_constant<Layout, Layout::Packed>());
}

TEST(the_stand_in_of_a_skipped_spawn_becomes_null) {
    using Aim = Target<Layout::Auto>;
    World world;
    const Entity hunter = world.create();
    tsr_entity skipped = TSR_NULL_ENTITY;
    Commands commands = world.makeCommands();
    const tsr_type twice[] = {world.useComponent<Score>().value(), world.typeId<Score>()};
    const Score score{1};
    const void* values[] = {&score, &score};
    CHECK(tsr_commands_spawn(commands.native(), twice, values, 2, &skipped) == TSR_OK);
    CHECK(commands.emplace<Aim>(hunter, Entity(skipped)) && world.apply(commands)->skipped == 1);
    CHECK(!world.at<Aim>(hunter).entity);
}

TEST(every_loop_skips_an_inactive_entity_and_its_descendants) {
    using T = Plain<Layout::Packed>;
    World world;
    const Entities all = spawnMany<T>(world, 4);
    auto query = world.query<T>();
    long long sum = 0;
    const auto add = [&sum](const T& value) { sum += 1LL << value.number; };
    CHECK(world.addSystem<T>({"add"}, add) && world.setThreadCount(1) && world.arrange<T>());
    const auto expect = [&](long long bits) {
        for (int round = 0; round < 3; ++round) {
            world.each<T>(add);
            query.each(add);
            CHECK(world.eachInOrder<T>(add) && world.eachParallel<T>(add) && world.update(1));
            CHECK(world.eachWithParent<T>([&](const T* /*parent*/, T& value) { add(value); }));
            CHECK(std::exchange(sum, 0) == 6 * bits);
        }
    };
    CHECK(world.setParent(all[1], all[0]) && world.setParent(all[2], all[1]));
    expect(0b1111);
    CHECK(world.setActive(all[1], false) && !world.isActive(all[2]) && world.isActiveSelf(all[2]));
    expect(0b1001);
    CHECK(world.setParent(all[3], all[2]) && world.count<T>() == 4 && world.get<T>(all[3]));
    expect(0b0001);
    CHECK(world.query<tessera::IncludeInactive<T>>().count() == 4 && world.setParent(all[2], {}));
    expect(0b1101);
    Commands commands = world.makeCommands();
    CHECK(commands.setActive(all[1], true) && world.apply(commands) && !world.setActive({}, true));
    expect(0b1111);
}

TEST(activity_is_saved_copied_rolled_back_and_hashed) {
    World world;
    const Entities all = spawnMany<Score>(world, 3);
    CHECK(world.setParent(all[1], all[0]));
    const std::string untouched = bytesOf(world);
    const std::uint64_t active = world.checksum().value();
    CHECK(world.setActive(all[0], false) && world.checksum().value() != active);
    const std::string bytes = bytesOf(world);
    const tessera::Snapshot snapshot = world.snapshot();
    CHECK(world.setActive(all[0], true) && world.checksum().value() == active);
    CHECK(bytesOf(world) == untouched && world.restore(snapshot) && !world.isActive(all[1]));
    loadBytes(world, untouched);
    CHECK(world.isActive(all[1]));
    loadBytes(world, bytes);
    CHECK(!world.isActive(all[1]) && world.isActiveSelf(all[1]) && world.isActive(all[2]));
    const Entity copy = world.create(), childCopy = world.create();
    CHECK(world.clone(all[0], copy) && world.clone(all[1], childCopy));
    CHECK(!world.isActive(copy) && world.isActive(childCopy));
    std::istringstream in(bytes, std::ios::binary);
    CHECK(world.merge(in) && world.query<Score>().count() == 3 && world.validate());
}

TEST(an_entitys_end_is_told_children_first_and_ahead_of_its_remove_hooks) {
    std::string heard;
    {
        World world;
        const Entities all = spawnMany<Score>(world, 2);
        const Entity bare = world.create();
        world.onRemove<Score>(
            [&](Entity it, Score&) { heard += "r" + std::to_string(it.index()); });
        world.onDestroy([&](Entity entity) {
            CHECK(world.isValid(entity) && world.has<Score>(entity) == (entity != bare));
            CHECK(!world.emplace<Marker>(entity) && !world.setActive(entity, false));
            heard += "d" + std::to_string(entity.index());
        });
        CHECK(world.setParent(all[1], all[0]) && world.destroy(all[0]) && world.destroy(bare));
        CHECK(world.spawn(Score{1}) && world.clear() && world.spawn(Score{1}));
    }
    CHECK_STR_EQ(heard.c_str(), "d1r1d0r0d2d0r0");
}

TEST(an_observer_of_ends_may_destroy_others_and_throw) {
    struct Fragile {
        Fragile() = default;
        Fragile(const Fragile& /*other*/) { throw std::runtime_error("copy"); }
    };
    World world;
    const Entities all = spawnMany<Score>(world, 3);
    Entities ended;
    world.onDestroy([&](Entity entity) {
        ended.push_back(entity);
        world.destroy(entity);
        world.destroy(all[1]);
        if (entity == all[2]) {
            throw std::logic_error("observer");
        }
    });
    CHECK_THROWS(std::runtime_error, world.spawn(Fragile{}));
    CHECK(ended.empty() && world.destroy(all[0]));
    CHECK_THROWS(std::logic_error, world.destroy(all[2]));
    CHECK(ended == all && world.entityCount() == 0 && world.validate());
}

TEST(a_reparenting_is_told_only_when_the_parent_changes) {
    World world;
    const Entities all = spawnMany<Score>(world, 3);
    Entities parents;
    world.onReparent([&](Entity child) { parents.push_back(world.parent(child)); });
    CHECK(world.setParent(all[1], all[0]) && world.setParent(all[2], all[0]));
    CHECK(world.setParent(all[2], all[0], all[1]) && !world.setParent(all[0], all[1]));
    CHECK(world.setParent(all[1], {}) && world.setParent(all[1], {}));
    CHECK(std::exchange(parents, {}) == Entities{all[0], all[0], Entity()});
    loadBytes(world, bytesOf(world));
    CHECK(world.destroy(all[0]) && parents == Entities{all[0]});
}

TEST(a_scoped_observer_detaches_wherever_it_goes) {
    auto world = std::make_unique<World>();
    const auto calls = std::make_shared<int>(0);
    const auto watch = [&] {
        return ScopedObserver(*world, world->onAdd<Score>([calls](Entity, Score&) { ++*calls; }));
    };
    ScopedObserver first = watch(), inSection = watch(), released = watch();
    ScopedObserver moved = std::move(first);
    CHECK(world->spawn(Score{1}) && *calls == 3);
    moved.reset();
    CHECK(!moved && calls.use_count() == 3 && world->detach(released.release()));
    CHECK(world->eachParallel<Score>([&](Score& /*score*/) { inSection.reset(); }));
    CHECK(world->spawn(Score{1}) && *calls == 3 && calls.use_count() == 1);
    const ScopedObserver late = watch();
    world.reset();
    CHECK(!late && calls.use_count() == 1);
}
