#include "../shared.hpp"
#include "check.h"

namespace {

struct Bonus : Counter {};

struct Doubler : tessera::ViewSystem<Counter> {
    using ViewSystem::ViewSystem;

    void Execute() override {
        CHECK(GetTypeView().eachParallel([](Counter& counter) { counter.updates *= 2; }));
    }
};

const tessera::RegisterChildClass<Counter, Bonus> bonus;
const tessera::RegisterSystem<Doubler> doubler({"double", 1});

} // namespace

extern "C" __attribute__((visibility("default"))) tsr_entity install(tessera::World& world) {
    CHECK(world.addSystem("double") && !tessera::World::isSystemRegistered("queue"));
    return world.spawn(Bonus{}).bits();
}
