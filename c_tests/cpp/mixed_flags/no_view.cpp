// Its headers use no view, though the world that it is given has one.
// test-flags: -DTESSERA_NO_VIEW
#include "shared.hpp"

std::size_t removeInNestedLoops(tessera::World& world) {
    std::size_t visits = 0;
    const auto look = [&] { world.each<Fragile>([](Fragile& /*value*/) {}); };
    look();
    look();
    world.each<Fragile>([&](tessera::Entity entity, Fragile& /*value*/) {
        visits += world.remove<Fragile>(entity) ? 1U : 0U;
        look();
    });
    return visits;
}
