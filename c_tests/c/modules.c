/* Detaching a module, which to the library is only an address. */
#include <tessera.h>

#include "check.h"

static char engine, plugin;

static void count_destroyed(void* values, size_t count, void* total) {
    (void)values;
    *(size_t*)total += count;
}

static tsr_type register_in(tsr_world* world, const char* module, const char* name, uint32_t layout,
                            size_t* destroyed) {
    tsr_type_desc desc = {0};
    tsr_type type = TSR_NO_TYPE;
    desc.struct_size = sizeof desc;
    desc.size = desc.alignment = sizeof(int);
    desc.name = name;
    desc.module = module;
    desc.layout = layout;
    desc.flags = destroyed == NULL ? TSR_TYPE_PERSISTENT : 0;
    desc.destroy = destroyed == NULL ? NULL : count_destroyed;
    desc.user_data = destroyed;
    CHECK(tsr_world_register_type(world, &desc, &type, NULL) == TSR_OK);
    return type;
}

TEST(a_modules_own_types_go_and_shared_or_persistent_ones_stay) {
    tsr_world* world = NULL;
    tsr_entity entity = TSR_NULL_ENTITY;
    size_t by_plugin = 0, by_engine = 0;
    void* value = NULL;
    CHECK(tsr_world_new(NULL, &world) == TSR_OK);
    CHECK(tsr_world_create(world, &entity) == TSR_OK);
    const tsr_type types[] = {
        register_in(world, &plugin, "own", TSR_LAYOUT_POOLED, &by_plugin),
        register_in(world, &plugin, "shared", TSR_LAYOUT_INDEXED, &by_plugin),
        register_in(world, &plugin, "kept", TSR_LAYOUT_PACKED, NULL),
    };
    CHECK(register_in(world, &engine, "shared", TSR_LAYOUT_INDEXED, &by_engine) == types[1]);
    for (int at = 0; at < 3; ++at) {
        CHECK(tsr_world_reserve(world, entity, types[at], &value) == TSR_OK);
        *(int*)value = at;
        CHECK(tsr_world_detach_module(world, &plugin, NULL) == TSR_ERR_BUSY);
        CHECK(tsr_world_commit(world, entity, types[at], NULL) == TSR_OK);
    }

    CHECK(tsr_world_detach_module(world, &plugin, NULL) == TSR_OK);
    CHECK(by_plugin == 1);
    CHECK(tsr_world_get(world, entity, types[0], &value) == TSR_ERR_UNKNOWN_TYPE);
    CHECK(tsr_world_add_unset(world, entity, types[0], &value) == TSR_ERR_UNKNOWN_TYPE);
    CHECK(tsr_world_remove(world, entity, types[1]) == TSR_OK);
    CHECK(by_plugin == 1 && by_engine == 1);
    CHECK(register_in(world, &plugin, "kept", TSR_LAYOUT_PACKED, NULL) == types[2]);
    CHECK(tsr_world_get(world, entity, types[2], &value) == TSR_OK && *(int*)value == 2);
    CHECK(register_in(world, &plugin, "own", TSR_LAYOUT_POOLED, &by_plugin) != types[0]);
    CHECK(tsr_world_free(world) == TSR_OK);
}
