#include <string>
#include <tessera.hpp>

#include "check.h"

TEST(it_notices_a_write_over_the_librarys_memory) {
    tessera::World world;
    world.spawn(std::string("ship"));
    CHECK(world.validate());

    const tsr_view_world* view = nullptr;
    CHECK(tsr_view_of_world(world.native(), TSR_VIEW_VERSION, &view) == TSR_OK);
    uint64_t& alive = const_cast<tsr_view_block*>(view->blocks)->alive[1];
    alive ^= 1;
    const tessera::Outcome outcome = world.validate();
    alive ^= 1;
    CHECK(!outcome && outcome.status() == tessera::Status::Corrupt);
    CHECK_CONTAINS(outcome.message(), "the count of entities");
    CHECK(world.validate());
}
