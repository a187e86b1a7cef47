// What files without exceptions, RTTI or views share with one that has them.
#pragma once

#include <tessera.hpp>

#include "entity_manager.h"

/// Its members are defined where they can throw.
struct Trap {
    bool armed = false;

    void Initialize(tessera::World* world) const;
    void Update(float dt) const;
};

/// Copying it throws, once `copiesThrow` is set.
struct Fragile {
    Fragile() = default;
    Fragile(const Fragile& other);
};

/// Makes the calls that the other file makes, so that the linker sees these copies first.
void useEverything(tessera::World& world);

/// Adds an armed `Trap`, and says why that failed.
tessera::Status addArmedTrap(tessera::World& world);

/// Whether a world made without memory has a handle.
bool opensWithoutMemory(const tessera::WorldOptions& options);

/// Removes each `Fragile` from inside a repeated loop, with another such loop after each. Counts
/// them.
std::size_t removeInNestedLoops(tessera::World& world);
