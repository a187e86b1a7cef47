/* Values with callbacks: chains of them that own entities, and queued ones. */
#include "c_api.h"

static tsr_world* world;
static int depth, deepest;

static void destroy_owned(void* values, size_t count, void* user_data) {
    (void)user_data;
    deepest = ++depth > deepest ? depth : deepest;
    for (size_t at = 0; at < count; ++at) {
        tsr_world_destroy_owned(world, ((tsr_entity*)values)[at]);
    }
    --depth;
}

TEST(a_chain_of_owners_nests_no_deeper_than_its_limit) {
    tsr_type_desc desc = plain_type(sizeof(tsr_entity), sizeof(tsr_entity), TSR_LAYOUT_AUTO);
    desc.destroy = destroy_owned;
    world = new_world();
    const tsr_type owner = register_type(world, desc);
    tsr_entity head = create(world);
    for (int link = 0; link < 1000; ++link) {
        const tsr_entity next = create(world);
        void* slot = NULL;
        OK(tsr_world_reserve(world, next, owner, &slot));
        *(tsr_entity*)slot = head;
        OK(tsr_world_commit(world, next, owner, NULL));
        head = next;
    }
    OK(tsr_world_destroy_owned(world, head));
    CHECK(entity_count(world) == 0 && deepest == 128);
    CHECK(tsr_world_destroy_owned(world, head) == TSR_ERR_STALE);
    CHECK(tsr_world_destroy_owned(NULL, head) == TSR_ERR_NULL_POINTER);
    OK(tsr_world_free(world));
}

static uint32_t activity;

static tsr_status note_activity(void) {
    return tsr_world_activity(world, &activity);
}

TEST(a_copy_can_tell_what_it_is_for) {
    Owners owners = {.during_copy = note_activity};
    tsr_commands* commands = NULL;
    tsr_section section = 0;
    const void* source = OWNER(1);
    world = new_world();
    const tsr_type type = register_type(world, owner_type(&owners, TSR_LAYOUT_AUTO));
    OK(tsr_commands_new(world, &commands));
    OK(tsr_commands_add(commands, create(world), type, source));
    CHECK(activity == TSR_ACTIVITY_RECORDING);
    spawn_one(world, type, source);
    CHECK(activity == TSR_ACTIVITY_CALLBACK);
    OK(tsr_world_begin_parallel(world, 1, &section));
    OK(tsr_commands_spawn(commands, &type, &source, 1, NULL));
    CHECK(activity == (TSR_ACTIVITY_RECORDING | TSR_ACTIVITY_FROZEN));
    OK(tsr_world_end_parallel(world, section, true, NULL));
    CHECK(note_activity() == TSR_OK && activity == 0);
    CHECK(tsr_world_activity(NULL, &activity) == TSR_ERR_NULL_POINTER);
    CHECK(tsr_world_activity(world, NULL) == TSR_ERR_NULL_POINTER);
    OK(tsr_commands_free(commands));
    OK(tsr_world_free(world));
}

static tsr_type owner_id;

static tsr_status find_owner(tsr_world* given, tsr_type* type, void* user_data) {
    (void)given, (void)user_data;
    *type = owner_id;
    return TSR_OK;
}

static tsr_status move_unless_odd(tsr_world* given, void* to, void* from, void* owners) {
    CHECK(given == world);
    return number_of(from) % 2 != 0 ? TSR_ERR_IO : copy_owners(to, from, 1, owners);
}

TEST(a_move_that_fails_skips_its_command) {
    EACH_LAYOUT(layout) {
        Owners owners = {0};
        const tsr_command_type_desc desc = {.struct_size = sizeof desc,
                                            .size = sizeof(Owner),
                                            .alignment = sizeof(void*),
                                            .build = copy_owners,
                                            .destroy = destroy_owners,
                                            .find = find_owner,
                                            .user_data = &owners,
                                            .try_move = move_unless_odd};
        tsr_commands* commands = NULL;
        tsr_command_report report;
        tsr_type declared = TSR_NO_TYPE;
        const void* odd = OWNER(3);
        world = new_world();
        owner_id = register_type(world, owner_type(&owners, layout));
        const tsr_entity entity = create(world);
        OK(tsr_commands_new(world, &commands));
        OK(tsr_commands_declare_type(commands, &desc, &declared));
        OK(tsr_commands_add(commands, entity, declared, odd));
        OK(tsr_commands_spawn(commands, &declared, &odd, 1, NULL));
        OK(tsr_commands_add(commands, entity, declared, OWNER(2)));
        CHECK(tsr_world_apply(world, commands, &report) == TSR_ERR_CALLBACK);
        CHECK(report.applied == 1 && report.skipped == 2 && entity_count(world) == 1);
        CHECK(owners.alive == 1 && number_of(get(world, entity, owner_id)) == 2);
        OK(tsr_commands_free(commands));
        OK(tsr_world_free(world));
    }
}
