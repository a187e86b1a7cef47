// test-flags: -fno-exceptions -fno-rtti -DNDEBUG
#include <tessera/component_manager.hpp>

#include <cstdint>

#include "check.h"

TEST(values_are_stored) {
    tessera::ComponentManager<int> ints;
    CHECK(ints.emplaceAt(3, 4) == 4 && ints.size() == 4);
}

DEATH_TEST(an_impossible_position_stops, "ComponentManager: index ... is too large") {
    tessera::ComponentManager<int>().ensureSize(SIZE_MAX);
}

DEATH_TEST(an_index_out_of_range_stops, "ComponentManager: index 4 is out of range") {
    tessera::ComponentManager<int> ints;
    ints.ensureSize(3);
    ints[4] = 1;
}
