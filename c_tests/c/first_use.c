/* A world that rolled back over a type's first use behaves like one that never used the type. */
#include "counted.h"

/* Each callback appends its type's letter. */
static char events[64];

static void note(const void* letter) {
    const size_t length = strlen(events);
    CHECK(length + 1 < sizeof events);
    events[length] = *(const char*)letter;
    events[length + 1] = 0;
}

static tsr_status note_hook(tsr_world* world, tsr_entity entity, void* value, void* letter) {
    (void)world, (void)entity, (void)value;
    note(letter);
    return TSR_OK;
}

static void note_destroy(void* values, size_t count, void* letter) {
    (void)values, (void)count;
    note(letter);
}

static tsr_status note_pass(const tsr_pass* pass, void* letter) {
    (void)pass;
    note(letter);
    return TSR_OK;
}

static tsr_status note_less(tsr_world* world, const void* left, const void* right, bool* is_less,
                            void* letter) {
    (void)world;
    *is_less = *(const int*)left < *(const int*)right;
    note(letter);
    return TSR_OK;
}

static tsr_status copy_ints(void* to, const void* from, size_t count, void* user_data) {
    (void)user_data;
    memcpy(to, from, count * sizeof(int));
    return TSR_OK;
}

static void move_ints(void* to, void* from, size_t count, void* user_data) {
    copy_ints(to, from, count, user_data);
}

static tsr_type_desc lettered(uint32_t storage, const char* letter) {
    tsr_type_desc desc = stored_type(storage, sizeof(int), letter);
    desc.user_data = (void*)letter;
    return desc;
}

static tsr_type hooked(tsr_world* world, uint32_t storage, const char* letter) {
    tsr_type_desc desc = lettered(storage, letter);
    desc.on_remove = note_hook;
    return register_type(world, desc);
}

static tsr_type owning(tsr_world* world, uint32_t storage, const char* letter) {
    tsr_type_desc desc = lettered(storage, letter);
    desc.destroy = note_destroy;
    desc.copy = copy_ints;
    desc.relocate = move_ints;
    return register_type(world, desc);
}

static tsr_type updated(tsr_world* world, uint32_t storage, const char* letter, float interval) {
    const tsr_term term = {register_type(world, lettered(storage, letter)), 0};
    const tsr_system_desc desc = {.struct_size = sizeof desc,
                                  .phase = TSR_PHASE_UPDATE,
                                  .interval = interval,
                                  .terms = &term,
                                  .term_count = 1,
                                  .run = note_pass,
                                  .user_data = (void*)letter};
    OK(tsr_world_add_system(world, &desc, NULL));
    return term.type_id;
}

static void roll_back(tsr_world* world, tsr_snapshot* snapshot) {
    OK(tsr_world_restore(world, snapshot, NULL));
    OK(tsr_snapshot_free(snapshot));
    OK(tsr_world_validate(world, NULL));
    events[0] = 0;
}

static const char* update(tsr_world* world, float seconds) {
    events[0] = 0;
    OK(tsr_world_update(world, seconds, NULL));
    return events;
}

static size_t system_count(const tsr_world* world) {
    size_t count = 0;
    OK(tsr_world_system_count(world, &count));
    return count;
}

typedef tsr_type (*Register)(tsr_world* world, uint32_t storage, const char* letter);

/* Uses a, b and c in that order, perhaps after a future that used c and b. Then ends them. */
static void end_three_types(Register use, uint32_t storage, bool mispredict, bool clear) {
    tsr_world* world = new_world();
    if (mispredict) {
        tsr_snapshot* snapshot = snapshot_of(world);
        spawn_int(world, use(world, storage, "c"), 0);
        spawn_int(world, use(world, storage, "b"), 0);
        roll_back(world, snapshot);
    }
    const tsr_entity entity = create(world);
    OK(tsr_world_add(world, entity, use(world, storage, "a"), zeros, NULL));
    OK(tsr_world_add(world, entity, use(world, storage, "b"), zeros, NULL));
    OK(tsr_world_add(world, entity, use(world, storage, "c"), zeros, NULL));
    events[0] = 0;
    OK(clear ? tsr_world_clear(world) : tsr_world_destroy(world, entity));
    validate_and_free(world);
}

static void check_same_order(Register use, uint32_t storage) {
    for (int clear = 0; clear < 2; ++clear) {
        char expected[sizeof events];
        end_three_types(use, storage, false, clear);
        memcpy(expected, events, sizeof events);
        CHECK(strlen(expected) == 3);
        end_three_types(use, storage, true, clear);
        CHECK_STR_EQ(events, expected);
    }
}

TEST(remove_hooks_keep_their_order) {
    EACH_STORAGE(storage) {
        check_same_order(hooked, storage);
    }
}

TEST(destructors_keep_their_order) {
    EACH_LAYOUT(layout) {
        check_same_order(owning, layout);
    }
}

TEST(an_old_id_stays_valid_and_takes_its_place_at_its_next_use) {
    EACH_STORAGE(storage) {
        tsr_world* world = new_world();
        tsr_snapshot* snapshot = snapshot_of(world);
        const tsr_type b = hooked(world, storage, "b");
        spawn_int(world, b, 0);
        roll_back(world, snapshot);
        CHECK(component_count(world, b) == 0);

        const tsr_type a = hooked(world, storage, "a");
        const tsr_entity entity = spawn_int(world, b, 0);
        OK(tsr_world_add(world, entity, a, zeros, NULL));
        tsr_type listed[2];
        size_t count = 0;
        OK(tsr_world_component_types(world, entity, listed, 2, &count));
        CHECK(count == 2 && listed[0] == a && listed[1] == b);
        CHECK(hooked(world, storage, "b") == b);
        validate_and_free(world);
    }
}

TEST(default_systems_run_in_the_order_of_the_replay) {
    EACH_STORAGE(storage) {
        for (int registers_again = 0; registers_again < 2; ++registers_again) {
            tsr_world* world = new_world();
            spawn_int(world, updated(world, storage, "a", 0), 0);
            tsr_snapshot* snapshot = snapshot_of(world);
            const tsr_type c = updated(world, storage, "c", 0);
            spawn_int(world, c, 0);
            CHECK_STR_EQ(update(world, 1), "ac");
            roll_back(world, snapshot);
            CHECK(system_count(world) == 1);

            spawn_int(world, updated(world, storage, "b", 0), 0);
            spawn_int(world, registers_again ? updated(world, storage, "c", 0) : c, 0);
            CHECK(system_count(world) == 3);
            CHECK_STR_EQ(update(world, 1), "abc");
            validate_and_free(world);
        }
    }
}

TEST(a_default_systems_timer_and_pause_start_again) {
    EACH_STORAGE(storage) {
        tsr_world* world = new_world();
        tsr_snapshot* snapshot = snapshot_of(world);
        const tsr_type type = updated(world, storage, "a", 1);
        spawn_int(world, type, 0);
        CHECK_STR_EQ(update(world, 0.75F), "");
        OK(tsr_world_pause_system(world, "a::Update", true));
        roll_back(world, snapshot);

        /* This time passes before the type's first use, so it does not count. */
        CHECK_STR_EQ(update(world, 0.5F), "");
        spawn_int(world, type, 0);
        CHECK_STR_EQ(update(world, 0.75F), "");
        CHECK_STR_EQ(update(world, 0.25F), "a");
        validate_and_free(world);
    }
}

TEST(a_restore_to_after_the_first_use_brings_the_order_and_timer_back) {
    EACH_STORAGE(storage) {
        tsr_world* world = new_world();
        tsr_snapshot* before = snapshot_of(world);
        spawn_int(world, updated(world, storage, "a", 1), 0);
        spawn_int(world, updated(world, storage, "b", 1), 0);
        CHECK_STR_EQ(update(world, 0.75F), "");
        tsr_snapshot* after = snapshot_of(world);
        roll_back(world, before);
        spawn_int(world, updated(world, storage, "b", 1), 0);
        spawn_int(world, updated(world, storage, "a", 1), 0);
        CHECK_STR_EQ(update(world, 1), "ba");
        roll_back(world, after);
        CHECK_STR_EQ(update(world, 0.25F), "ab");
        validate_and_free(world);
    }
}

static tsr_status note_values(const tsr_pass* pass, void* user_data) {
    tsr_visit visit;
    (void)user_data;
    OK(tsr_visit_begin(&visit, pass, 0));
    while (tsr_visit_next(&visit) == TSR_OK) {
        const char letter = (char)*(const int*)visit.values[0];
        note(&letter);
    }
    return TSR_OK;
}

static tsr_type child_of(tsr_world* world, tsr_type base, uint32_t layout, const char* letter) {
    const tsr_type child = register_type(world, lettered(layout, letter));
    OK(tsr_world_register_child_type(world, base, child, 0, NULL));
    return child;
}

TEST(child_types_are_visited_in_the_order_of_the_replay) {
    EACH_LAYOUT(layout) {
        tsr_world* world = new_world();
        const tsr_term base = {register_type(world, int_type(layout)), 0};
        const tsr_system_desc desc = {.struct_size = sizeof desc,
                                      .name = "visit",
                                      .terms = &base,
                                      .term_count = 1,
                                      .run = note_values};
        OK(tsr_world_add_system(world, &desc, NULL));
        tsr_snapshot* snapshot = snapshot_of(world);
        spawn_int(world, child_of(world, base.type_id, layout, "b"), 'b');
        CHECK_STR_EQ(update(world, 1), "b");
        roll_back(world, snapshot);

        const tsr_type a = child_of(world, base.type_id, layout, "a");
        const tsr_type b = child_of(world, base.type_id, layout, "b");
        const tsr_entity both = spawn_int(world, b, 'b');
        OK(tsr_world_add(world, both, a, &(int){'a'}, NULL));
        CHECK_STR_EQ(update(world, 1), "ab");
        void* found = NULL;
        OK(tsr_world_get_as(world, both, base.type_id, &found));
        CHECK(found == get(world, both, a));
        validate_and_free(world);
    }
}

static void spawn_sorted_pair(tsr_world* world, const char* letter) {
    tsr_type_desc desc = lettered(TSR_LAYOUT_PACKED, letter);
    desc.less = note_less;
    const tsr_type type = register_type(world, desc);
    spawn_int(world, type, 1);
    spawn_int(world, type, 2);
}

TEST(types_are_sorted_in_the_order_of_the_replay) {
    tsr_world* world = new_world();
    tsr_snapshot* snapshot = snapshot_of(world);
    spawn_sorted_pair(world, "b");
    CHECK_STR_EQ(update(world, 1), "b");
    roll_back(world, snapshot);
    spawn_sorted_pair(world, "a");
    spawn_sorted_pair(world, "b");
    CHECK_STR_EQ(update(world, 1), "ab");
    validate_and_free(world);
}

TEST(singletons_end_in_the_reverse_order_of_the_replay) {
    EACH_LAYOUT(layout) {
        tsr_world* world = new_world();
        tsr_snapshot* snapshot = snapshot_of(world);
        const tsr_type b = owning(world, layout, "b");
        void* value = NULL;
        OK(tsr_world_singleton_add(world, b, zeros, &value));
        roll_back(world, snapshot);
        CHECK(tsr_world_singleton_get(world, b, &value) == TSR_ERR_ABSENT);
        OK(tsr_world_singleton_add(world, owning(world, layout, "a"), zeros, &value));
        OK(tsr_world_singleton_add(world, b, zeros, &value));
        validate_and_free(world);
        CHECK_STR_EQ(events, "ba");
    }
}

TEST(a_save_shows_nothing_of_the_abandoned_future) {
    EACH_STORAGE(storage) {
        tsr_world* world = new_world();
        spawn_int(world, updated(world, storage, "a", 1), 0);
        const Save before = save_of(world);
        tsr_snapshot* snapshot = snapshot_of(world);
        const tsr_type b = updated(world, storage, "b", 1);
        for (int i = 0; i < 300; ++i) {
            spawn_int(world, b, i);
        }
        update(world, 0.5F);
        roll_back(world, snapshot);
        const Save after = save_of(world);
        CHECK(after.size == before.size && memcmp(after.bytes, before.bytes, after.size) == 0);
        free(before.bytes);
        free(after.bytes);
        validate_and_free(world);
    }
}

TEST(a_default_system_woken_by_an_old_id_runs_before_systems_added_later) {
    EACH_STORAGE(storage) {
        tsr_world* world = new_world();
        tsr_snapshot* snapshot = snapshot_of(world);
        const tsr_type a = updated(world, storage, "a", 0);
        roll_back(world, snapshot);
        spawn_int(world, a, 0);
        spawn_int(world, updated(world, storage, "b", 0), 0);
        CHECK_STR_EQ(update(world, 1), "ab");
        validate_and_free(world);
    }
}

TEST(woken_default_systems_are_listed_where_they_will_run) {
    tsr_world* world = new_world();
    tsr_snapshot* snapshot = snapshot_of(world);
    const tsr_type c = updated(world, TSR_LAYOUT_AUTO, "c", 0);
    const tsr_type b = updated(world, TSR_LAYOUT_AUTO, "b", 0);
    roll_back(world, snapshot);
    spawn_int(world, updated(world, TSR_LAYOUT_AUTO, "a", 0), 0);
    spawn_int(world, b, 0);
    spawn_int(world, c, 0);
    for (size_t position = 0; position < 3; ++position) {
        tsr_system_info info = {.struct_size = sizeof info};
        OK(tsr_world_system_at(world, position, &info));
        CHECK(info.name[0] == "abc"[position]);
    }
    CHECK_STR_EQ(update(world, 1), "abc");
    validate_and_free(world);
}

TEST(a_base_and_its_child_wake_in_one_order_whatever_was_abandoned) {
    enum { NOTHING, AN_OLD_ID, A_REGISTRATION };
    for (int abandoned = NOTHING; abandoned <= A_REGISTRATION; ++abandoned) {
        tsr_world* world = new_world();
        tsr_snapshot* snapshot = snapshot_of(world);
        const tsr_type base = updated(world, TSR_LAYOUT_AUTO, "a", 0);
        const tsr_type child = updated(world, TSR_LAYOUT_AUTO, "b", 0);
        OK(tsr_world_register_child_type(world, base, child, 0, NULL));
        if (abandoned != NOTHING) {
            OK(tsr_world_restore(world, snapshot, NULL));
            spawn_int(world,
                      abandoned == AN_OLD_ID ? base : updated(world, TSR_LAYOUT_AUTO, "a", 0), 0);
            CHECK_STR_EQ(update(world, 1), "a");
        }
        roll_back(world, snapshot);
        spawn_int(world, child, 0);
        spawn_int(world, base, 0);
        CHECK_STR_EQ(update(world, 1), "ab");
        validate_and_free(world);
    }
}

TEST(a_dormant_bases_default_system_runs_once_it_has_a_child_in_use) {
    tsr_world* world = new_world();
    tsr_snapshot* snapshot = snapshot_of(world);
    const tsr_type base = updated(world, TSR_LAYOUT_AUTO, "a", 0);
    roll_back(world, snapshot);
    const tsr_type child = register_type(world, lettered(TSR_LAYOUT_AUTO, "b"));
    spawn_int(world, child, 0);
    CHECK_STR_EQ(update(world, 1), "");
    OK(tsr_world_register_child_type(world, base, child, 0, NULL));
    CHECK_STR_EQ(update(world, 1), "a");
    validate_and_free(world);
}

static void note_release(void* letter) {
    note(letter);
}

TEST(observers_are_released_in_the_order_of_the_replay) {
    static const char letters[] = "abc";
    tsr_world* world = new_world();
    tsr_snapshot* snapshot = snapshot_of(world);
    const tsr_type c = hooked(world, TSR_LAYOUT_AUTO, "c");
    hooked(world, TSR_LAYOUT_AUTO, "b");
    roll_back(world, snapshot);
    const tsr_type a = hooked(world, TSR_LAYOUT_AUTO, "a");
    const tsr_type types[] = {a, hooked(world, TSR_LAYOUT_AUTO, "b"), c};
    for (size_t i = 0; i < 3; ++i) {
        const tsr_observer_desc desc = {.struct_size = sizeof desc,
                                        .on_add = note_hook,
                                        .release = note_release,
                                        .user_data = (void*)&letters[i]};
        tsr_observer observer = 0;
        OK(tsr_world_observe(world, types[i], &desc, &observer));
    }
    validate_and_free(world);
    CHECK_STR_EQ(events, letters);
}

TEST(a_dormant_default_system_is_not_found_by_name) {
    tsr_world* world = new_world();
    tsr_snapshot* snapshot = snapshot_of(world);
    updated(world, TSR_LAYOUT_AUTO, "a", 0);
    roll_back(world, snapshot);
    tsr_system_info info = {.struct_size = sizeof info};
    CHECK(tsr_world_find_system(world, "a::Update", &info) == TSR_ERR_UNKNOWN_NAME);
    validate_and_free(world);
}

TEST(a_nameless_type_of_the_abandoned_future_does_not_change_handles_after_a_load) {
    tsr_type_desc desc = int_type(TSR_LAYOUT_AUTO);
    desc.flags = TSR_TYPE_TRANSIENT;
    tsr_world* world = new_world();
    tsr_snapshot* snapshot = snapshot_of(world);
    register_type(world, desc);
    roll_back(world, snapshot);
    const tsr_type type = register_type(world, desc);
    for (int i = 0; i < 200; ++i) {
        spawn_int(world, type, i);
    }
    const Save save = save_of(world);
    tsr_world* loaded = new_world();
    const tsr_type same = register_type(loaded, desc);
    OK(load_save(loaded, save, 0));
    free(save.bytes);
    CHECK(spawn_int(loaded, same, 0) == spawn_int(world, type, 0));
    validate_and_free(world);
    validate_and_free(loaded);
}
