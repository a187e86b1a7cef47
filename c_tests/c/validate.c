#include "counted.h"

TEST(it_notices_a_write_over_the_librarys_memory) {
    EACH_STORAGE(storage) {
        tsr_world* world = new_world();
        const tsr_entity entity =
            spawn_int(world, register_type(world, stored_type(storage, sizeof(int), NULL)), 1);
        tsr_error error;
        OK(tsr_world_validate(world, &error));

        const tsr_view_world* view = NULL;
        OK(tsr_view_of_world(world, TSR_VIEW_VERSION, &view));
        uint32_t* generation = &view->blocks[0].generations[(uint32_t)entity];
        const uint32_t original = *generation;
        *generation = 0;
        CHECK(tsr_world_validate(world, &error) == TSR_ERR_CORRUPT);
        CHECK(error.status == TSR_ERR_CORRUPT);
        CHECK_CONTAINS(error.message, "an entity has a generation");
        CHECK(tsr_world_validate(world, NULL) == TSR_ERR_CORRUPT);

        *generation = original;
        validate_and_free(world);
    }
}
