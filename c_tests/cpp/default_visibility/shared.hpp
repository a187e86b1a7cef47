// Both modules make the same calls on these, so the dynamic linker could give one the other's.
#pragma once

#include <string>

#include <tessera.hpp>

struct Depth {
    int metres;
};

struct Note {
    std::string text;
};

struct Sink : tessera::ViewSystem<Depth> {
    using ViewSystem::ViewSystem;

    void Execute() override {
        GetTypeView().each([](Depth& depth) { ++depth.metres; });
    }
};

/// Counts the depths in each way that there is. The ways must agree, or it gives -1.
static inline int countDepths(tessera::World& world, tessera::Entity sample) {
    const tessera::World& reader = world;
    size_t visits = 0;
    reader.each<Depth>([&](const Depth&) { ++visits; });
    const bool agrees = reader.count<Depth>() == visits && reader.has<Depth>(sample) &&
                        reader.getSparseSet<Depth>().size() == visits &&
                        world.query<Depth>().count() == visits;
    return agrees ? static_cast<int>(visits) : -1;
}

struct Plugin {
    tessera::Module module;
    int (*countDepths)(tessera::World&, tessera::Entity);
    void (*install)(tessera::World&, tessera::Entity);
};
