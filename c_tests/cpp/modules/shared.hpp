// The types that the host and its plugin both compile.
#pragma once

#include <string>

#include <tessera.hpp>

struct Mass {
    int grams;
};

struct Label {
    std::string text;
    int* ticks = nullptr;

    void Update(float /*dt*/) const {
        if (ticks != nullptr) {
            ++*ticks;
        }
    }
};

/// What the plugin's code has done, kept by the host.
struct Tally {
    int systemRuns = 0;
    int observed = 0;
    int hooksRun = 0;
    int destroyed = 0;
};

struct Plugin {
    tessera::Module module;
    void (*addShared)(tessera::World&, tessera::Entity);
    int (*readMass)(const tessera::World&, tessera::Entity);
    tessera::Outcome (*registerBody)(tessera::World&);
    void (*addPrivate)(tessera::World&, tessera::Entity, int);
    void (*install)(tessera::World&, tessera::Entity, Tally&);
    int (*score)(tessera::World&, tessera::Entity);
};
