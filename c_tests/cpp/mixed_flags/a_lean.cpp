// Linked first, by its name.
// test-flags: -fno-exceptions -fno-rtti
#include "shared.hpp"

void useEverything(tessera::World& world) {
    const tessera::Entity entity = world.spawn(Trap{}, Fragile());
    const tessera::Entity other = world.create();
    world.clone(entity, other).throwIfFailed();
    world.remove<Fragile>(other);
    const Fragile fragile;
    world.emplace<Fragile>(other, fragile);
    tessera::Commands commands = world.makeCommands();
    commands.emplace<Fragile>(other, fragile);
    world.apply(commands).value();
    world.update(0).throwIfFailed();
    world.clear();

    Registry<Fragile> registry;
    registry.store(fragile);
    const Registry<Fragile> copy = registry; // NOLINT(performance-unnecessary-copy-initialization)
    Registry<double>().store(1.0);
    const tessera::ComponentPool<double> pool;
    tessera::ComponentManager<int>().ensureSize(1);
    const tessera::World scratch;
}

tessera::Status addArmedTrap(tessera::World& world) {
    return world.tryEmplace<Trap>(world.create(), true).status();
}

bool opensWithoutMemory(const tessera::WorldOptions& options) {
    return tessera::World(options).native() != nullptr;
}
