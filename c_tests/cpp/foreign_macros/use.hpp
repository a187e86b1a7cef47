// Uses the library under the macros, which must be as they were defined.
#pragma once

#include "check.h"

#define QUOTED(...) #__VA_ARGS__
#define EXPANDED(...) QUOTED(__VA_ARGS__)

namespace {

struct Gauge {
    int level;
    tessera::Entity source;
};
TESSERA_FIELDS(Gauge, level, source);

inline void useUnderMacros() {
    CHECK_STR_EQ(EXPANDED(Status slots emit signals I), "int public 1.0");
    CHECK_CONTAINS(EXPANDED(new), "use.hpp");
    CHECK_CONTAINS(EXPANDED(delete), "noteDelete");
    CHECK_CONTAINS(EXPANDED(check(1)), "trap");
    CHECK_STR_EQ(EXPANDED(move(1, 2)), "wmove(stdscr, 1, 2)");

    tessera::World world;
    const tessera::Entity entity = world.spawn(Gauge{1, {}});
    CHECK(world.addSystem<Gauge>({"rise"}, [](Gauge& gauge) { ++gauge.level; }));
    CHECK(world.update(1) && world.get<Gauge>(entity)->level == 2);
    const tessera::StatusCode refusal = world.tryEmplace<Gauge>(entity).status();
    CHECK(refusal == tessera::StatusCode::AlreadyPresent);

    CHECK(world.checksum());

    EntityManager<Gauge> manager;
    manager.addComponent(manager.createEntity(), Gauge{3, {}});
    CHECK(manager.getComponent<Gauge>(0).level == 3);
}

} // namespace
