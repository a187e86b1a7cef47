// Files that are built with different flags each get their own behaviour.
#include <stdexcept>

#include "check.h"
#include "shared.hpp"

using tessera::Entity;
using tessera::World;

namespace {

struct Sprung {};

bool copiesThrow = false;

} // namespace

void Trap::Initialize(World* /*world*/) const {
    if (armed) {
        throw Sprung();
    }
}

void Trap::Update(float /*dt*/) const {
    Initialize(nullptr);
}

Fragile::Fragile(const Fragile& /*other*/) {
    if (copiesThrow) {
        throw Sprung();
    }
}

TEST(hooks_throw_though_a_file_without_exceptions_registered_their_type) {
    World world;
    useEverything(world);
    const Entity entity = world.spawn(Fragile());
    CHECK_THROWS(Sprung, world.emplace<Trap>(entity, true));
    CHECK_THROWS(Sprung, world.update(0));
    copiesThrow = true;
    CHECK_THROWS(Sprung, world.clone(entity, world.create()));
}

TEST(a_file_without_exceptions_gets_a_status_and_leaves_nothing_to_throw) {
    World world;
    world.registerComponent<Trap>().throwIfFailed();
    CHECK(addArmedTrap(world) == tessera::Status::Callback);
    CHECK(world.clear() && world.update(0));
}

TEST(a_constructor_that_throws_is_undone) {
    World world;
    useEverything(world);
    const Entity entity = world.create();
    const Fragile fragile;
    tessera::Commands commands = world.makeCommands();
    Registry<Fragile> registry;
    registry.store(fragile);
    copiesThrow = true;
    CHECK_THROWS(Sprung, world.emplace<Fragile>(entity, fragile));
    CHECK_THROWS(Sprung, commands.emplace<Fragile>(entity, fragile));
    CHECK_THROWS(Sprung, registry.store(fragile));
    CHECK_THROWS(Sprung, Registry<Fragile>(registry).size());
    copiesThrow = false;
    CHECK(world.emplace<Fragile>(entity, fragile) != nullptr && registry.store(fragile) == 1);
}

TEST(failures_throw_only_where_there_are_exceptions) {
    tessera::WorldOptions options;
    options.memory.allocate = [](size_t, size_t, void*) -> void* { return nullptr; };
    options.memory.deallocate = [](void*, size_t, size_t, void*) {};
    CHECK(!opensWithoutMemory(options));
    CHECK_THROWS(std::bad_alloc, World(options).create());
    CHECK_THROWS(std::bad_alloc, tessera::ComponentPool<double>(options.memory).Size());
    CHECK_THROWS(std::length_error, tessera::ComponentManager<int>().ensureSize(~size_t{0}));
    World world;
    tessera::Commands none;
    CHECK_THROWS(tessera::Error, world.update(-1).throwIfFailed());
    CHECK_THROWS(tessera::Error, world.apply(none).value());
}

TEST(a_file_without_views_loops_over_a_world_that_has_them) {
    World world;
    for (int count = 0; count < 2000; ++count) {
        CHECK(world.emplace<Fragile>(world.create()));
    }
    CHECK(removeInNestedLoops(world) == 2000 && world.count<Fragile>() == 0);
}
