// World's members, used as a game uses them.
#include <algorithm>
#include <memory>
#include <sstream>
#include <unordered_set>
#include <vector>

#include "world_values.hpp"

using tessera::DataFlag;
using tessera::EntityRef;
using tessera::GameObject;

namespace {

struct Position {
    float x, y;
};
struct Velocity {
    float x, y;
};
struct Health {
    int points;
};
struct Regeneration {
    int rate;
};

struct Spawner {
    World* world = nullptr;
    Entity self;
    int clones = 0;

    void Initialize(World* owner, Entity entity) {
        world = owner;
        self = entity;
    }
    void onClone(const Spawner& source) { clones = source.clones + 1; }
};

int comparisons = 0;

struct Sprite {
    int depth;

    static bool SortCompare(const Sprite& a, const Sprite& b) {
        ++comparisons;
        return a.depth < b.depth;
    }
};

struct Layer {
    int depth;
};
bool SortCompare(const Layer& a, const Layer& b) {
    return a.depth > b.depth;
}

struct Foreign {
    bool touched = false;

    void Initialize(World* /*world*/) { touched = true; }
    bool onRemove() { return touched; }
};

struct Device {
    bool touched = false;

    void Initialize(bool /*verbose*/) { touched = true; }
};
struct Window {
    bool touched = false;

    void Initialize(void* /*handle*/) { touched = true; }
};

struct Inventory {
    std::vector<std::unique_ptr<int>> items;
};

} // namespace

template <>
struct tessera::ComponentTraits<Foreign> {
    static constexpr bool detectHooks = false;
    static constexpr const char* name = "Foreign";
};

template <>
struct tessera::ComponentTraits<Inventory> {
    static constexpr bool copyable = false;
};

TEST(the_basic_calls_work_together) {
    World world;
    const Entity a = world.create();
    const Entity b = world.spawn(Position{0, 0}, Velocity{1, 2});
    Position* p = world.emplace<Position>(a, 1.F, 2.F);
    CHECK(p != nullptr && p == world.get<Position>(a) && p->y == 2 && world.has<Position>(a));
    world.each<Position, const Velocity>([](Position& at, const Velocity& v) { at.y += v.y; });
    world.each<Position>([&](Entity e, Position& at) { at.x = e == b ? 9 : at.x; });
    CHECK(world.get<Position>(b)->x == 9 && world.get<const Position>(b)->y == 2 && p->x == 1);

    world.addSystem<Position, const Velocity>(
        {"move", 10, 0.F}, [](float dt, Position& at, const Velocity& v) { at.y += v.y * dt; });
    world.update(0.5F);
    CHECK(world.get<Position>(b)->y == 3);

    CHECK(world.emplaceOrGet<Health>(a, 100)->points == 100);
    CHECK(world.clone(a, b) && world.get<Health>(b)->points == 100);
    CHECK(world.get<Position>(b)->x == 9);
    CHECK(world.disable<Health>(a) && !world.isEnabled<Health>(a) && world.enable<Health>(a));
    const tessera::Reference<Health> health = world.reference<Health>(a);
    CHECK(world.remove<Position>(a) && !world.remove<Position>(a) && health->points == 100);
    CHECK(world.destroy(a) && !world.destroy(a) && !world.isValid(a) && health.get() == nullptr);

    CHECK(world.registerComponent<Position>("Position") && world.remove<Velocity>(b));
    std::stringstream file;
    CHECK(world.remove<Health>(b) && world.save(file) && world.clear() && world.load(file));
    const tessera::Snapshot snapshot = world.snapshot();
    CHECK(world.destroy(b) && world.restore(snapshot) && world.get<Position>(b)->y == 3);
}

TEST(an_entity_is_an_index_and_a_generation) {
    World world(1000);
    CHECK(world.memoryUse() > World().memoryUse() && !world.reserve(SIZE_MAX));
    Entity entities[3];
    CHECK(world.create(entities, 3) && world.create(nullptr, 0) && world.entityCount() == 3);
    const Entity second = entities[1];
    CHECK(second == Entity(second.index(), second.generation()) && second == Entity(second.bits()));
    CHECK(world.handle(second.index()) == second && entities[0] < second);
    CHECK(std::unordered_set<Entity>(entities, entities + 3).size() == 3);
    CHECK(world.destroy(second) && !world.handle(second.index()));
    const Entity heir = world.spawn();
    CHECK(heir != second && world.handle(second.index()) == heir);
    CHECK(world.destroy(entities, 3) == 2 && world.destroy(nullptr, 0) == 0);
    CHECK(world.clear() && world.entityCount() == 0 && world.create() != heir);
}

TEST(aggregates_take_their_fields_as_a_constructor_would) {
    struct Anchored {
        float x, y;
        const Anchored* self = this;
    };
    World world;
    const Entity entity = world.create();
    CHECK(world.tryEmplace<Position>(entity, 3, 4.0)->y == 4);
    CHECK(world.emplace<Velocity>(entity, 1)->y == 0);
    CHECK(world.emplace<Health>(entity)->points == 0);
    CHECK(world.emplace<std::vector<int>>(entity, 3U, 7)->size() == 3);
    const Anchored* anchored = world.emplace<Anchored>(entity, 1.0, 2.0);
    CHECK(anchored->self == anchored);
    CHECK(*world.emplace<const char*>(entity, nullptr) == nullptr);
    CHECK(world.emplace<Inventory>(entity)->items.empty());
}

TEST(a_result_says_why_it_has_no_value) {
    World world;
    const tessera::Result<Health*> result = world.tryEmplace<Health>(Entity(), 1);
    CHECK(!result && result.valueOr(nullptr) == nullptr);
    CHECK_STR_EQ(result.message(), tsr_status_message(TSR_ERR_STALE));
    try {
        result.value();
        CHECK(false);
    } catch (const tessera::Error& error) {
        CHECK(error.status() == Status::Stale);
        CHECK_STR_EQ(error.what(), result.message());
    }
}

TEST(components_are_reached_by_run_time_id) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        CHECK(world.typeId<T>() == TSR_NO_TYPE && world.typeIds().empty());
        const Entity entity = world.spawn(T{7}, Health{1});
        CHECK(world.setParent(entity, world.create()));
        const tessera::TypeId id = world.typeId<T>();
        CHECK(world.componentTypeIds(entity) == std::vector{id, world.typeId<Health>()});
        CHECK(world.typeIds() == world.componentTypeIds(entity) && *world.useComponent<T>() == id);
        CHECK(world.has(entity, id) && world.raw(entity, id) == world.get<T>(entity));
        CHECK(!world.has(entity, 999) && std::as_const(world).raw(entity, TSR_NO_TYPE) == nullptr);
        CHECK(world.disable(entity, id) && !world.isEnabled(entity, id) && world.has(entity, id));
        CHECK(world.enable(entity, id) && world.isEnabled<T>(entity));
        CHECK(world.enable(entity, id, false) && !world.isEnabled<T>(entity));

        const tsr_type_info info = world.typeInfo(id);
        CHECK(info.size == sizeof(T) && info.count == 1 && world.typeInfo(999).size == 0);
        CHECK(static_cast<Layout>(info.layout) == tessera::ComponentTraits<T>::layout);
        CHECK(info.spelling == tessera::typeName<T>());
        CHECK(world.remove(entity, id) && !world.remove(entity, id) && world.count<T>() == 0);
        CHECK(world.emplace<T>(entity, 8) && world.isEnabled<T>(entity));
    });
}

TEST(a_name_belongs_to_one_type) {
    static_assert(tessera::typeName<int>() == "int" && tessera::typeHash<int>() == 0x95e97e5e);
    World world;
    CHECK(world.spawn(Position{}) && world.registerComponent<Position>("Position"));
    CHECK(world.registerComponent<Position>("Position") && world.registerComponent<Foreign>());
    CHECK_STR_EQ(world.typeInfo(world.typeId<Foreign>()).name, "Foreign");
    const tessera::Outcome clash = world.registerComponent<Velocity>("Position");
    CHECK(clash.status() == Status::Conflict);
    CHECK_CONTAINS(clash.message(), "Position");
    CHECK_THROWS(tessera::Error, clash.throwIfFailed());
}

TEST(replace_keeps_the_address_and_tells_no_observer) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity entity = world.spawn(T{1});
        const T* before = world.get<T>(entity);
        CHECK(before != nullptr);
        world.onAdd<T>([](Entity, T&) { CHECK(false); });
        world.onRemove<T>([](Entity, T&) { CHECK(false); });
        CHECK(world.replace<T>(entity, 2) == before && before->value() == 2);
        CHECK(world.replace<T>(world.create(), 3) == nullptr);
    });
}

TEST(hooks_are_found_by_their_signature) {
    World world;
    const Entity source = world.spawn(Spawner{}, Foreign{}, Device{}, Window{});
    CHECK(world.get<Spawner>(source)->world == &world &&
          world.get<Spawner>(source)->self == source);
    CHECK(!world.get<Device>(source)->touched && !world.get<Window>(source)->touched);
    CHECK(!world.get<Foreign>(source)->touched && world.remove<Foreign>(source));
    const Entity target = world.create();
    CHECK(world.disable<Spawner>(source) && world.clone(source, target));
    CHECK(world.get<Spawner>(target)->clones == 1 && world.get<Spawner>(target)->self == target);
    CHECK(!world.isEnabled<Spawner>(target));
}

TEST(observers_hear_of_adds_and_removals_until_detached) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        std::vector<int> heard;
        const tessera::Observer adds =
            world.onAdd<T>([&](Entity, const T& value) { heard.push_back(value.value()); });
        tessera::Observer removals;
        removals = world.onRemove<T>([&, limit = T{3}](Entity entity, T& value) {
            heard.push_back(-world.get<T>(entity)->value());
            CHECK(value.value() < limit.value() || world.detach(removals));
            CHECK(limit.value() == 3);
        });
        const Entity entity = world.spawn(T{1});
        CHECK(world.remove<T>(entity) && world.emplace<T>(entity, 2) && world.destroy(entity));
        CHECK(world.detach(adds) && !world.detach(adds) && !world.detach({}));
        CHECK(world.spawn(T{3}) && world.spawn(T{4}) && world.clear());
        CHECK(heard == std::vector{1, -1, 2, -2, -3});
    });
}

TEST(a_sparse_set_gives_one_type_as_a_whole) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const tessera::SparseSet<T> unseen = world.getSparseSet<T>();
        CHECK(!unseen && unseen.empty() && unseen.begin() == unseen.end());
        for (int at = 0; at < 600; ++at) {
            CHECK(at % 2 == 0 ? world.spawn(T{at}) : world.spawn(T{at}, Regeneration{at}));
        }
        CHECK(world.disable<T>(world.handle(0)));
        const auto values = world.getSparseSet<T>();
        const auto rates = std::as_const(world).getSparseSet<Regeneration>();
        int both = 0, sum = 0;
        for (std::size_t at = 0; at < values->size(); ++at) {
            const Entity entity = values->entityAt(at);
            both +=
                rates->contains(entity) && rates->get(entity)->rate == values->get(entity)->value();
        }
        for (const T& value : *values) {
            sum += value.value();
        }
        CHECK(both == 300 && sum == 599 * 300 && !values.entityAt(600));
        auto largest = std::max_element(values.begin(), values.end(), [](const T& a, const T& b) {
            return a.value() < b.value();
        });
        CHECK((largest++)->value() == 599 && largest != values.begin());
    });
}

TEST(a_sparse_set_iterator_never_lands_on_a_removed_value) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        std::vector<Entity> entities;
        while (entities.size() < 600) {
            entities.push_back(world.spawn(T{static_cast<int>(entities.size())}));
        }
        int visits = 0;
        for (const T& value : world.getSparseSet<T>()) {
            CHECK(value.value() == visits++ && world.destroy(entities.back()));
            entities.pop_back();
        }
        CHECK(visits == 300);
        if constexpr (isPacked<T>) {
            CHECK(world.eachInOrder<T>([&](Entity first, T& /*value*/) {
                const tessera::SparseSet<T> holed = world.getSparseSet<T>();
                CHECK(world.destroy(first) && holed.values().empty());
                CHECK(std::distance(holed.begin(), holed.end()) == 299);
                return false;
            }));
        }
    });
}

TEST(a_type_with_sort_compare_is_packed_and_knows_when_it_is_dirty) {
    World world;
    for (const int depth : {3, 1, 2}) {
        CHECK(world.spawn(Sprite{depth}, Layer{depth}));
    }
    const tessera::SparseSet<Sprite> sprites = world.getSparseSet<Sprite>();
    CHECK(sprites.getDataFlag() == DataFlag::Dirty && world.sort<Sprite>() && world.sort<Layer>());
    CHECK(sprites.getDataFlag() == DataFlag::Sorted && sprites.values()[0].depth == 1);
    CHECK(world.get<Sprite>(sprites.entities()[2]) == sprites.values().data() + 2);
    CHECK(world.getSparseSet<Layer>().values()[1].depth == 2);

    std::uint64_t id = sprites.getDataFlagId();
    const tessera::TypeView<Sprite> view = world.query<Sprite>();
    CHECK(view.getDataFlag() == DataFlag::Sorted && view.getDataFlagId() == id);
    const auto wasDirtied = [&] {
        const std::uint64_t before = std::exchange(id, sprites.getDataFlagId());
        return sprites.getDataFlag() == DataFlag::Dirty && id > before && world.sort<Sprite>() &&
               sprites.getDataFlagId() == id;
    };
    CHECK(!wasDirtied());
    CHECK(world.markDirty<Sprite>() && wasDirtied());
    CHECK(world.spawn(Sprite{0}) && wasDirtied());
    CHECK(world.destroy(sprites.entityAt(0)) && wasDirtied());

    sprites.values()[0].depth = 9;
    world.update(0);
    CHECK(sprites.values()[2].depth == 9);
}

TEST(sorting_nearly_sorted_values_takes_few_comparisons) {
    World world;
    for (int at = 0; at < 20000; ++at) {
        CHECK(world.spawn(Sprite{at % 1000 == 0 ? 20000 - at : at}));
    }
    // Shuffled values take about 13 comparisons each.
    CHECK(world.sort<Sprite>() && std::exchange(comparisons, 0) < 7 * 20000);
    CHECK(world.sort<Sprite>() && comparisons < 20000);
    const tessera::Span<Sprite> sprites = world.getSparseSet<Sprite>().values();
    CHECK(!sprites.empty() && std::is_sorted(sprites.begin(), sprites.end(), Sprite::SortCompare));
}

TEST(a_reference_follows_its_own_component_and_no_other) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity first = world.spawn(T{1});
        const Entity second = world.spawn(T{2});
        const tessera::Reference<T> toFirst = world.reference<T>(first);
        tessera::Reference<T> toSecond = world.reference<T>(second);
        const tessera::Reference<T> copy = toSecond;
        CHECK(world.remove<T>(first) && world.emplace<T>(first, 3));
        for (int at = 0; at < 600; ++at) {
            CHECK(world.spawn(T{at}));
        }
        CHECK(toFirst == nullptr && !toFirst.entity() && world.reference<T>(first)->value() == 3);
        CHECK((*copy).value() == 2 && copy.entity() == second && copy == toSecond);
        toSecond = nullptr;
        CHECK(copy.get() == world.get<T>(second) && !world.reference<const Health>(second));
        world = World();
        CHECK(world.spawn(T{1}) && world.spawn(T{2}) == second && !copy);
    });
}

TEST(an_entity_ref_carries_its_world) {
    World world;
    const EntityRef player(world, world.create());
    CHECK(player && player.world() == &world && world.isValid(player));
    CHECK(player == EntityRef(world, player.entity()) && player != EntityRef());
    CHECK(player.emplace<Health>(1) == player.emplaceOrGet<Health>(2) && player.has<Health>());
    CHECK(player.replace<Health>(3) == player.get<Health>());
    CHECK(player.disable<Health>() && !player.isEnabled<Health>() && player.enable<Health>());
    CHECK(player.reference<Health>()->points == 3 && player.remove<Health>());
    CHECK(player.destroy() && !player.isValid());
    CHECK(!EntityRef() && !EntityRef().emplace<Health>(1) && !EntityRef().destroy());
}

TEST(a_game_object_takes_its_entity_with_it) {
    GameObject survivor;
    {
        World world;
        GameObject object(world);
        const Entity first = object;
        CHECK(object.emplace<Health>(5) && world.get<Health>(first)->points == 5);
        object = GameObject(world, world.spawn(Health{6}));
        CHECK(!world.isValid(first) && object.get<Health>()->points == 6);
        const Entity released = GameObject(world).release();
        CHECK(world.isValid(released));

        const Entity owned = object.entity();
        CHECK(world.emplace<GameObject>(released, std::move(object)));
        CHECK(world.destroy(released) && !world.isValid(owned));

        CHECK(world.spawn(GameObject(world)) && world.spawn(GameObject(world)));
        survivor = GameObject(world);
        World moved(std::move(world));
        CHECK(survivor.world() == &moved && survivor.emplace<Health>(1));
    }
    CHECK(!survivor && !survivor.entity() && !survivor.get<Health>());
}

TEST(a_singleton_belongs_to_the_world) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        CHECK(!world.singleton<T>() && !world.removeSingleton<T>());
        const T* only = world.emplaceSingleton<T>(1);
        CHECK(!world.emplaceSingleton<T>(2) && world.spawn(T{3}) && world.clear());
        CHECK(world.singleton<T>() == only && only->value() == 1 && world.count<T>() == 0);
        CHECK(world.removeSingleton<T>() && !world.singleton<T>() && liveOwners == 0);
    });
}

TEST(a_moved_world_keeps_everything_and_its_source_refuses_every_call) {
    World source;
    const Entity entity = source.spawn(Health{1}, Sprite{1});
    const Health* health = source.get<Health>(entity);
    const tessera::TypeView<Health> view = source.query<Health>();
    World world(std::move(source));
    CHECK(world.get<Health>(entity) == health && view.count() == 1);
    CHECK(world.emplace<Spawner>(entity)->world == &world);

    World& empty = source; // NOLINT(bugprone-use-after-move)
    // NOLINTBEGIN(clang-analyzer-cplusplus.Move)
    CHECK(empty.native() == nullptr && !empty.isValid(entity) && !empty.get<Health>(entity));
    CHECK(!empty.create() && !empty.spawn(Health{}) && !empty.spawn(Spawner{}));
    CHECK(!empty.emplace<Health>(entity) && !empty.emplaceSingleton<Health>());
    CHECK(!empty.remove<Health>(entity) && !empty.destroy(entity) && !empty.clear());
    CHECK(empty.clone(entity, entity).status() == Status::NullPointer);
    CHECK(!empty.registerComponent<Health>() && !empty.onAdd<Health>([](Entity, Health&) {}));
    CHECK(!empty.query<Health>() && !empty.sort<Sprite>() && !GameObject(empty));
    CHECK(empty.entityCount() == 0 && empty.typeIds().empty() && empty.children(entity).empty());
    empty.each<Health>([](Health&) { CHECK(false); });
    CHECK(!empty.eachInOrder<Sprite>([](Sprite&) { CHECK(false); }));
    // NOLINTEND(clang-analyzer-cplusplus.Move)
    empty = std::move(world);
    CHECK(empty.get<Health>(entity) == health);
}

TEST(a_world_made_in_c_can_be_borrowed) {
    tsr_world* handle = nullptr;
    CHECK(tsr_world_new(nullptr, &handle) == TSR_OK);
    char hostData = 'h';
    CHECK(tsr_world_set_user_data(handle, &hostData) == TSR_OK);
    tsr_type_desc desc{};
    desc.struct_size = sizeof desc;
    desc.name = "Health";
    desc.size = sizeof(Health);
    desc.alignment = alignof(Health);
    tsr_type type = TSR_NO_TYPE;
    CHECK(tsr_world_register_type(handle, &desc, &type, nullptr) == TSR_OK);
    Entity entity;
    {
        World world = World::borrow(handle);
        CHECK(world.registerComponent<Health>("Health") && world.typeId<Health>() == type);
        entity = world.spawn(Health{5}, Owner<Layout::Auto>(1));
        world.onAdd<Position>([](Entity, Position&) { throw 1; });
        CHECK_THROWS(int, World::borrow(handle).emplace<Position>(entity));
    }
    void* value = nullptr;
    CHECK(tsr_world_user_data(handle, &value) == TSR_OK && value == &hostData && hostData == 'h');
    CHECK(tsr_world_get(handle, entity.bits(), type, &value) == TSR_OK);
    CHECK(static_cast<Health*>(value)->points == 5 && liveOwners == 1);
    // With no wrapper to rethrow it, a hook's exception is a failed callback.
    const Position position{};
    tsr_entity spawned = TSR_NULL_ENTITY;
    const void* values[] = {&position};
    type = World::borrow(handle).typeId<Position>();
    CHECK(tsr_world_spawn(handle, &type, values, 1, &spawned) == TSR_ERR_CALLBACK);
    CHECK(tsr_world_free(handle) == TSR_OK && liveOwners == 0);
    CHECK(!World::borrow(nullptr).create());
}
