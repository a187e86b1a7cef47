// The life of a value in a World: where it lies, and what its own code may do meanwhile.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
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
struct Failure {};

/// What the scripted types do, once, the next time they get there.
struct Script {
    std::function<void()> construct, copy, destruct, initialize, remove, clone;
    bool allowRemoval = true;
    int removing = 0;
} script;

void play(std::function<void()>& step) {
    if (step) {
        std::exchange(step, nullptr)();
    }
}

void fail() {
    throw Failure();
}

template <class Value>
struct Hooks {
    Value held;

    explicit Hooks(int number) : held{number} { play(script.construct); }
    int value() const { return held.value(); }
    void Initialize(World* /*world*/) { play(script.initialize); }
    void onClone(const Hooks& /*source*/) { play(script.clone); }
    bool onRemove() {
        play(script.remove);
        script.removing = value();
        return script.allowRemoval;
    }
};

template <Layout L>
struct PlainScripted : Hooks<Plain<L>> {
    using Hooks<Plain<L>>::Hooks;
};

template <Layout L>
struct Scripted : Hooks<Owner<L>> {
    using Hooks<Owner<L>>::Hooks;
    Scripted(const Scripted& other) : Hooks<Owner<L>>(other) { play(script.copy); }
    Scripted(Scripted&&) noexcept = default;
    ~Scripted() {
        if (this->value() != -1) {
            play(script.destruct);
            CHECK(this->value() != -1);
        }
    }
};

template <class Body>
void forScriptedTypes(Body body) {
    forLayoutsOf<PlainScripted, Scripted>(body);
}

} // namespace

TEST(a_component_stays_put_while_others_come_and_go) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity keeper = world.create();
        const T* held = world.emplace<T>(keeper, 7);
        CHECK(world.emplace<Other>(keeper, 1));
        const std::vector<Entity> others = populate<T>(world, 100000);
        for (std::size_t at = 0; at < others.size(); at += 2) {
            CHECK(world.remove<T>(others[at]));
        }
        CHECK(world.shrink());
        CHECK(isPacked<T> || world.get<T>(keeper) == held);
        CHECK(world.get<T>(keeper)->value() == 7);
        CHECK(world.get<T>(others.back())->value() == 99999);
    });
}

TEST(another_component_can_be_the_argument_while_storage_grows) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        Entity last = world.spawn(T{42});
        for (int round = 0; round < 1100; ++round) {
            const Entity added = world.create();
            CHECK(world.emplace<T>(added, *world.get<T>(last))->value() == 42);
            last = world.spawn(*world.get<T>(added));
            CHECK(world.get<T>(last)->value() == 42);
        }
        CHECK(world.replace<T>(last, *world.get<T>(last))->value() == 42);
    });
}

TEST(a_second_add_is_refused_and_the_first_value_stands) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity entity = world.spawn(T{1});
        CHECK(world.emplace<T>(entity, 2) == nullptr);
        CHECK(world.tryEmplace<T>(entity, 3).status() == Status::AlreadyPresent);
        CHECK(world.emplaceOrGet<T>(entity, 4)->value() == 1);
        CHECK(!world.spawn(T{5}, T{6}));
        CHECK(world.count<T>() == 1 && world.entityCount() == 1);
    });
}

TEST(stale_null_and_made_up_handles_change_nothing) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity stale = world.spawn(T{1});
        CHECK(world.destroy(stale));
        const Entity heir = world.spawn(T{2});
        CHECK(heir.index() == stale.index());
        for (const Entity bad : {stale, Entity(), Entity(200, 1), Entity(~tsr_entity{0})}) {
            CHECK(!world.isValid(bad) && !world.has<T>(bad) && !world.get<T>(bad));
            CHECK(world.tryEmplace<T>(bad, 3).status() == Status::Stale);
            CHECK(!world.replace<T>(bad, 3) && !world.remove<T>(bad) && !world.destroy(bad));
            CHECK(!world.disable<T>(bad) && !world.isEnabled<T>(bad) && !world.reference<T>(bad));
            CHECK(!world.clone(bad, heir) && !world.clone(heir, bad));
            CHECK(!world.setParent(bad, heir) && world.componentTypeIds(bad).empty());
        }
        CHECK(world.get<T>(heir)->value() == 2 && world.count<T>() == 1);
    });
}

TEST(a_destructor_or_remove_hook_may_change_the_world) {
    const auto check = [](World& world, auto named, std::function<void()>& step) {
        using T = TYPE_OF(named);
        for (const bool wholeEntity : {false, true}) {
            const std::vector<Entity> entities = populate<T>(world, 3);
            Entity newcomer;
            step = [&] {
                CHECK(world.destroy(entities[1]) != wholeEntity);
                CHECK(world.destroy(entities[0]));
                newcomer = world.spawn(Unseen{5});
            };
            CHECK(wholeEntity ? world.destroy(entities[1]) : world.remove<T>(entities[1]));
            CHECK(!world.isValid(entities[0]) && !world.isValid(entities[1]));
            CHECK(world.get<T>(entities[2])->value() == 2 && world.count<T>() == 1);
            CHECK(world.get<Unseen>(newcomer)->number == 5);
            CHECK(world.clear());
        }
    };
    forScriptedTypes([&](World& world, auto named) { check(world, named, script.remove); });
    forLayoutsOf<Scripted>([&](World& world, auto named) { check(world, named, script.destruct); });
}

// The dying entity lacks the type, whose page in its block closes as one opens in another.
TEST(a_destructor_may_hand_a_type_on_to_another_block) {
    using Owner = std::unique_ptr<int>;
    for (const std::size_t takers : {1U, 2U}) {
        World world;
        std::vector<Entity> all(258);
        std::generate(all.begin(), all.end(), [&] { return world.create(); });
        CHECK(world.emplace<LastWord>(all[0], [&] {
            CHECK(world.destroy(all[1]));
            for (std::size_t at = 0; at < takers; ++at) {
                CHECK(world.emplace<Owner>(all[256 + at], std::make_unique<int>(7)));
            }
        }));
        CHECK(world.emplace<Owner>(all[1]) && world.emplace<Other>(all[256], 0));

        CHECK(world.destroy(all[0]) && world.count<Owner>() == takers);
        CHECK(**world.get<Owner>(all[256]) == 7 && world.validate());
    }
}

TEST(a_remove_hook_reads_its_component_and_vetoes_only_remove) {
    forScriptedTypes([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity entity = populate<T>(world, 4)[3];
        script.allowRemoval = false;
        script.remove = [&] { CHECK(world.get<T>(entity)->value() == 3); };
        CHECK(!world.remove<T>(entity) && world.has<T>(entity) && !script.remove);
        script.removing = 0;
        CHECK(world.destroy(entity) && script.removing == 3 && world.count<T>() == 3);
    });
}

TEST(a_constructor_cannot_put_a_second_value_in_its_slot) {
    forScriptedTypes([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity entity = world.create();
        script.construct = [&] {
            CHECK(!world.has<T>(entity));
            CHECK(world.tryEmplace<T>(entity, 2).status() == Status::Busy);
            populate<T>(world, 600);
        };
        CHECK(world.emplace<T>(entity, 1)->value() == 1 && world.count<T>() == 601);

        const Entity doomed = world.create();
        Entity heir;
        script.construct = [&] {
            CHECK(world.destroy(doomed));
            heir = world.create();
            CHECK(world.emplace<T>(heir, 4));
        };
        CHECK(world.tryEmplace<T>(doomed, 3).status() == Status::Stale);
        CHECK(world.get<T>(heir)->value() == 4 && world.count<T>() == 602);
    });
}

TEST(an_add_hook_that_removes_its_component_leaves_no_pointer) {
    forScriptedTypes([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity entity = world.create();
        script.initialize = [&] { CHECK(world.remove<T>(entity)); };
        CHECK(world.tryEmplace<T>(entity, 1).status() == Status::Absent);
        script.initialize = [&] { CHECK(world.destroy(entity)); };
        CHECK(world.emplace<T>(entity, 1) == nullptr && world.count<T>() == 0);
    });
}

TEST(an_exception_from_a_constructor_or_hook_reaches_the_caller) {
    forScriptedTypes([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity entity = world.create();
        script.construct = fail;
        CHECK_THROWS(Failure, world.emplace<T>(entity, 1));
        CHECK(!world.has<T>(entity));

        script.initialize = fail;
        CHECK_THROWS(Failure, world.emplace<T>(entity, 2));
        CHECK(world.get<T>(entity)->value() == 2);

        script.remove = fail;
        CHECK_THROWS(Failure, world.remove<T>(entity));
        CHECK(world.has<T>(entity));

        const Entity target = world.create();
        script.clone = fail;
        CHECK_THROWS(Failure, world.clone(entity, target));
        CHECK(!world.has<T>(target) && world.clone(entity, target));

        script.remove = fail;
        CHECK_THROWS(Failure, world.destroy(entity));
        CHECK(!world.isValid(entity));

        script.construct = fail;
        CHECK_THROWS(Failure, world.emplaceSingleton<T>(1));
        CHECK(!world.singleton<T>() && world.emplaceSingleton<T>(3)->value() == 3);

        script.remove = fail;
        CHECK_THROWS(Failure, world.clear());
        CHECK(world.entityCount() == 0);
    });
}

TEST(a_copy_that_throws_half_way_undoes_a_spawn_or_clone) {
    forLayoutsOf<Scripted>([](World& world, auto named) {
        using T = TYPE_OF(named);
        using Before = Owner<Layout::Packed>;
        using After = Owner<Layout::Pooled>;
        const Entity source = world.spawn(Before(1), T(2), After(3));
        script.copy = fail;
        CHECK_THROWS(Failure, world.spawn(Before(1), *world.get<T>(source), After(3)));
        CHECK(world.entityCount() == 1 && liveOwners == 3);

        const Entity target = world.create();
        script.copy = fail;
        CHECK_THROWS(Failure, world.clone(source, target));
        CHECK(world.componentTypeIds(target).empty() && liveOwners == 3);
        CHECK(world.clone(source, target) && world.get<T>(target)->value() == 2);
    });
}

TEST(an_add_hook_sees_every_component_of_its_spawn_or_clone) {
    forScriptedTypes([](World& world, auto named) {
        using T = TYPE_OF(named);
        using Last = Owner<Layout::Packed>;
        int complete = 0;
        world.onAdd<Other>([&](Entity entity, Other& /*other*/) {
            complete += world.get<T>(entity)->value() == 2 && world.get<Last>(entity)->value() == 3;
        });
        script.initialize = [&] { complete += world.get<Last>(world.handle(0))->value() == 3; };
        const Entity source = world.spawn(Other{1}, T(2), Last(3));
        CHECK(world.clone(source, world.create()) && complete == 3);
    });
}

TEST(singletons_outlive_every_component) {
    static int seen = 0;
    forLayoutsOf<Scripted>([](World& world, auto named) {
        using Log = Owner<Layout::Auto>;
        CHECK(world.emplaceSingleton<Log>(1));
        populate<TYPE_OF(named)>(world, 2);
        script.destruct = [&world] { seen += world.singleton<Log>()->value(); };
    });
    CHECK(seen == 4);
}

TEST(removing_the_first_of_two_destroys_the_first) {
    forLayoutsOf<Scripted>([](World& world, auto named) {
        using T = TYPE_OF(named);
        const std::vector<Entity> entities = populate<T>(world, 2);
        CHECK(world.remove<T>(entities[0]) && liveOwners == 1);
        CHECK(world.get<T>(entities[1])->value() == 1);
    });
}

TEST(a_handle_never_returns_when_its_generations_run_out) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        world = World(tessera::WorldOptions{0, {}, UINT32_MAX - 2});
        const Entity first = world.spawn(T{0});
        Entity latest = first;
        for (int round = 1; round < 20; ++round) {
            CHECK(world.destroy(latest) && world.shrink());
            latest = world.spawn(T{round});
            CHECK(world.isValid(latest) && !world.isValid(first) && !world.has<T>(first));
            CHECK((latest.index() == first.index()) == (round < 3));
        }
    });
}

namespace {

template <Layout L>
struct alignas(64) Line : Plain<L> {};
template <Layout L>
struct alignas(4096) Sheet {
    Owner<L> held;
};
template <Layout L>
struct alignas(64) WideTag {};
template <Layout L>
struct Tag {};

template <Layout L>
struct Immovable {
    explicit Immovable(int number) : held(number) {}
    std::mutex lock;
    Owner<L> held;
};

} // namespace

TEST(every_address_is_aligned) {
    const auto check = [](World& world, auto named, const auto& value) {
        using T = TYPE_OF(named);
        const auto aligned = [](const T* at) {
            return at != nullptr && reinterpret_cast<std::uintptr_t>(at) % alignof(T) == 0;
        };
        for (int round = 0; round < 300; ++round) {
            CHECK(aligned(world.emplace<T>(world.create(), value)));
            CHECK(aligned(world.get<T>(world.spawn(value))));
        }
        CHECK(aligned(world.emplaceSingleton<T>(value)));
        world.each<T>([&](T& found) { CHECK(aligned(&found)); });
    };
    forLayoutsOf<Line, WideTag>(
        [&](World& world, auto named) { check(world, named, TYPE_OF(named){}); });
    forLayoutsOf<Sheet>([&](World& world, auto named) {
        using T = TYPE_OF(named);
        check(world, named, T{decltype(T::held)(1)});
    });
}

TEST(an_empty_struct_is_used_like_any_other) {
    forLayoutsOf<Tag, Plain>([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity first = world.spawn(T{});
        const Entity second = world.create();
        CHECK(!world.get<T>(second) && world.emplace<T>(second) == world.get<T>(second));
        CHECK(world.replace<T>(first) != nullptr && world.reference<T>(first).get() != nullptr);
        CHECK(world.reference<T>(first) != world.reference<T>(second));
        int visits = 0;
        world.each<T>([&](T& /*value*/) { ++visits; });
        const tessera::SparseSet<T> set = world.getSparseSet<T>();
        CHECK(visits == 2 && std::distance(set.begin(), set.end()) == 2);
        CHECK(world.remove<T>(first) && !world.has<T>(first));
    });
}

TEST(a_type_that_cannot_be_copied_is_stored_and_clone_names_it) {
    const auto check = [](World& world, auto named, const char* name, auto argument) {
        using T = TYPE_OF(named);
        const Entity source = world.spawn(Other{1});
        const Entity target = world.create();
        CHECK(world.emplace<T>(source, std::move(argument)));
        const tessera::Outcome outcome = world.clone(source, target);
        CHECK(outcome.status() == Status::NotCopyable && !world.has<Other>(target));
        CHECK_CONTAINS(outcome.message(), name);
    };
    forTypes<Immovable<Layout::Auto>, Immovable<Layout::Indexed>, Immovable<Layout::Pooled>>(
        [&](World& world, auto named) { check(world, named, "Immovable", 1); });
    World world;
    check(world, Named<std::unique_ptr<int>>(), "unique_ptr", std::make_unique<int>(1));
}
