/* Restores and snapshots that meet destructors, and types that a restore has left dormant. */
#include "counted.h"

static tsr_world* world;
static tsr_snapshot* snapshot;
static tsr_status answer;
static int calls;

static tsr_type named_int(const char* name) {
    return saved_type(world, stored_type(TSR_LAYOUT_AUTO, sizeof(int), name));
}

static void save_now(void) {
    char bytes[4096];
    size_t size = 0;
    answer = tsr_world_save_memory(world, bytes, sizeof bytes, &size, NULL);
    ++calls;
}

TEST(a_destructor_may_ask_for_a_save_during_a_restore) {
    Owners owners = {0};
    tsr_type_desc desc = owner_type(&owners, TSR_LAYOUT_AUTO);
    desc.name = "Owner";
    world = new_world();
    const tsr_type owner = register_type(world, desc);
    void* value = NULL;
    OK(tsr_world_singleton_add(world, named_int("Score"), &(int){1}, &value));
    snapshot = snapshot_of(world);
    spawn_one(world, owner, OWNER(1));

    owners.during_destroy = save_now;
    OK(tsr_world_restore(world, snapshot, NULL));
    CHECK(calls == 1 && owners.alive == 0);
    OK(answer);
    CHECK(is_valid(world, create(world)));
    OK(tsr_snapshot_free(snapshot));
    validate_and_free(world);
}

static void fill_snapshot(void) {
    answer = tsr_world_snapshot(world, snapshot, NULL);
    ++calls;
}

TEST(another_world_keeps_a_snapshot_that_it_fills_while_the_first_is_freed) {
    Owners owners = {0};
    tsr_world* first = new_world();
    const tsr_type owner = register_type(first, owner_type(&owners, TSR_LAYOUT_AUTO));
    void* value = NULL;
    world = new_world();
    OK(tsr_snapshot_new(first, &snapshot));
    OK(tsr_world_singleton_add(first, owner, OWNER(1), &value));

    owners.during_destroy = fill_snapshot;
    OK(tsr_world_free(first));
    CHECK(calls == 1 && answer == TSR_OK);
    const tsr_entity later = create(world);
    OK(tsr_world_restore(world, snapshot, NULL));
    CHECK(!is_valid(world, later));
    OK(tsr_world_snapshot(world, snapshot, NULL));
    OK(tsr_snapshot_free(snapshot));
    validate_and_free(world);
}

TEST(a_refused_spawn_leaves_a_dormant_type_dormant) {
    world = new_world();
    snapshot = snapshot_of(world);
    const tsr_type first = named_int("First");
    const tsr_type second = named_int("Second");
    OK(tsr_world_restore(world, snapshot, NULL));

    tsr_type types[] = {second, 99};
    void* values[2];
    tsr_entity entity = TSR_NULL_ENTITY;
    CHECK(tsr_world_spawn_unset(world, types, values, 2, &entity) != TSR_OK);

    /* Types are listed in the order in which they woke. */
    size_t count = 0;
    entity = spawn_int(world, first, 1);
    OK(tsr_world_add(world, entity, second, &(int){2}, NULL));
    OK(tsr_world_component_types(world, entity, types, 2, &count));
    CHECK(count == 2 && types[0] == first && types[1] == second);
    OK(tsr_snapshot_free(snapshot));
    validate_and_free(world);
}

static int releases;

static tsr_status count_run(const tsr_pass* pass, void* user_data) {
    (void)pass;
    (void)user_data;
    ++calls;
    return TSR_OK;
}

static void count_release(void* user_data) {
    (void)user_data;
    ++releases;
}

static tsr_status add_system(tsr_type type, const char* name, uint32_t phase) {
    const tsr_term term = {type, 0};
    const tsr_system_desc desc = {.struct_size = sizeof desc,
                                  .name = name,
                                  .phase = phase,
                                  .terms = &term,
                                  .term_count = 1,
                                  .run = count_run,
                                  .release = count_release};
    return tsr_world_add_system(world, &desc, NULL);
}

static int runs_in_a_frame(void) {
    calls = 0;
    OK(tsr_world_update(world, 0, NULL));
    return calls;
}

TEST(a_system_runs_again_when_a_restore_wakes_its_type) {
    world = new_world();
    tsr_snapshot* before = snapshot_of(world);
    const tsr_type type = named_int("Late");
    spawn_int(world, type, 0);
    tsr_snapshot* after = snapshot_of(world);
    OK(add_system(type, NULL, TSR_PHASE_UPDATE));

    OK(tsr_world_restore(world, before, NULL));
    named_int("Other");
    OK(tsr_world_update(world, 0, NULL));
    OK(tsr_world_restore(world, after, NULL));
    CHECK(runs_in_a_frame() == 1 && runs_in_a_frame() == 1);
    named_int("Unrelated");
    CHECK(runs_in_a_frame() == 1);

    /* A replacement that is refused leaves the dormant system in place. */
    OK(tsr_world_restore(world, before, NULL));
    OK(add_system(TSR_NO_TYPE, "Taken", 0));
    CHECK(add_system(type, "Taken", TSR_PHASE_UPDATE) == TSR_ERR_DUPLICATE_NAME);
    spawn_int(world, type, 0);
    CHECK(releases == 0 && runs_in_a_frame() == 1);
    OK(tsr_snapshot_free(before));
    OK(tsr_snapshot_free(after));
    validate_and_free(world);
}
