/* Readers of changes, chosen handles, stand-ins and fixed steps, in every layout, plain and owning.
 */
#include <math.h>

#include "counted.h"

enum { VARIETIES = 2 * (TSR_LAYOUT_PACKED + 1), MANY = 2000 };

static Counter counter;
static Owners owners;
static tsr_world* world;
static tsr_type type;
static tsr_entity all[MANY];
/* What the last read, or the systems since `seen_count` was reset, have visited. */
static tsr_entity seen[2 * MANY];
static size_t seen_count;

static bool same_number(const void* left, const void* right, void* user_data) {
    (void)user_data;
    return ((const Owner*)left)->number == ((const Owner*)right)->number;
}

/* A plain type has an owner's bytes, so that both are made from `OWNER`. */
static void set_up(uint32_t variety, uint32_t flags, size_t count) {
    tsr_type_desc desc = variety % 2 == 0 ? plain_type(sizeof(Owner), sizeof(void*), variety / 2)
                                          : owner_type(&owners, variety / 2);
    desc.flags = flags;
    desc.equal = flags != 0 ? same_number : NULL;
    world = counted_world(&counter);
    type = register_type(world, desc);
    for (size_t i = 0; i < count; ++i) {
        all[i] = spawn_one(world, type, OWNER((int)i));
    }
}

static void tear_down(void) {
    validate_and_free(world);
    CHECK(owners.alive == 0 && counter.held == 0);
}

#define EACH_VARIETY(flags, count)                                                                 \
    for (uint32_t variety = 0; variety < VARIETIES && (set_up(variety, flags, count), true);       \
         tear_down(), ++variety)

static tsr_query* new_reader(uint32_t flags) {
    const tsr_term term = {type, flags};
    tsr_query* query = NULL;
    OK(tsr_query_new(world, &term, 1, &query));
    return query;
}

static tsr_removals* new_removals(size_t backlog) {
    tsr_removals* removals = NULL;
    OK(tsr_removals_new(world, type, backlog, &removals));
    return removals;
}

static size_t read_changes(tsr_query* query) {
    tsr_cursor cursor;
    tsr_run run;
    seen_count = 0;
    OK(tsr_query_begin(query, &cursor));
    while (tsr_cursor_next_run(&cursor, &run) == TSR_OK) {
        for (size_t i = 0; i < run.count; ++i) {
            seen[seen_count++] = run.entities[i];
            OK(tsr_cursor_consume(&cursor, run.entities[i]));
        }
    }
    return seen_count;
}

static size_t read_removals(tsr_removals* removals, tsr_status last) {
    tsr_status status = TSR_OK;
    for (seen_count = 0; (status = tsr_removals_next(removals, &seen[seen_count])) == TSR_OK;) {
        ++seen_count;
    }
    CHECK(status == last);
    return seen_count;
}

static void add_system(const char* name, uint32_t flags, size_t term_count, tsr_pass_fn run) {
    const tsr_term term = {type, TSR_TERM_CHANGED};
    tsr_system_desc desc = {.struct_size = sizeof desc, .name = name, .flags = flags, .run = run};
    desc.terms = &term;
    desc.term_count = term_count;
    OK(tsr_world_add_system(world, &desc, NULL));
}

static tsr_fixed_clock clock_now(void) {
    tsr_fixed_clock clock = {.struct_size = sizeof clock};
    OK(tsr_world_fixed_clock(world, &clock));
    return clock;
}

static size_t update(float seconds) {
    seen_count = 0;
    OK(tsr_world_update(world, seconds, NULL));
    return seen_count;
}

TEST(readers_at_any_rate_see_each_change_and_removal_once) {
    EACH_VARIETY(0, MANY) {
        tsr_query *fast = new_reader(TSR_TERM_CHANGED), *slow = new_reader(TSR_TERM_CHANGED);
        tsr_removals *fast_gone = new_removals(0), *slow_gone = new_removals(0);
        CHECK(read_changes(fast) == MANY && read_changes(slow) == MANY);
        for (size_t i = 0; i < MANY; i += 2) {
            OK(tsr_world_set(world, all[i], type, OWNER(1), NULL));
            OK(tsr_world_mark_written(world, all[i], type));
            OK(tsr_world_destroy(world, all[i + 1]));
            CHECK(read_changes(fast) == 1 && seen[0] == all[i]);
            CHECK(read_removals(fast_gone, TSR_DONE) == 1 && seen[0] == all[i + 1]);
        }
        CHECK(read_changes(slow) == MANY / 2);
        CHECK(read_changes(slow) == 0);
        CHECK(read_removals(slow_gone, TSR_DONE) == MANY / 2 && seen[7] == all[15]);
        CHECK(!tsr_query_free(fast) && !tsr_query_free(slow));
        CHECK(!tsr_removals_free(fast_gone) && !tsr_removals_free(slow_gone));
    }
}

static tsr_status mark_visited(const tsr_pass* pass, void* user_data) {
    tsr_visit visit;
    (void)user_data;
    OK(tsr_visit_begin(&visit, pass, 0));
    while (tsr_visit_next(&visit) == TSR_OK) {
        seen[seen_count++] = visit.entity;
        OK(tsr_world_mark_changed(world, visit.entity, type));
        OK(tsr_commands_set(pass->commands, visit.entity, type, OWNER(3)));
    }
    return TSR_OK;
}

TEST(a_system_does_not_wake_itself_and_others_see_its_marks) {
    for (uint32_t parallel = 0; parallel < 2; ++parallel) {
        EACH_VARIETY(0, 300) {
            tsr_query* other = new_reader(TSR_TERM_CHANGED);
            OK(tsr_world_set_thread_count(world, 1));
            add_system("mark", parallel * TSR_SYSTEM_PARALLEL, 1, mark_visited);
            CHECK(read_changes(other) == 300 && update(1) == 300 && update(1) == 0);
            CHECK(read_changes(other) == 300);
            OK(tsr_query_free(other));
        }
    }
}

TEST(what_comes_and_goes_between_reads_leaves_nothing_stale) {
    EACH_VARIETY(0, 2) {
        tsr_query* added = new_reader(TSR_TERM_ADDED);
        tsr_removals* gone = new_removals(0);
        CHECK(read_changes(added) == 2);
        const tsr_entity brief = spawn_one(world, type, OWNER(1));
        OK(tsr_world_remove(world, brief, type));
        OK(tsr_world_remove(world, all[1], type));
        OK(tsr_world_set(world, all[1], type, OWNER(2), NULL));
        OK(tsr_world_set(world, all[0], type, OWNER(2), NULL));
        CHECK(read_changes(added) == 1 && seen[0] == all[1]);
        CHECK(read_removals(gone, TSR_DONE) == 2 && seen[0] == brief && seen[1] == all[1]);
        CHECK(!tsr_query_free(added) && !tsr_removals_free(gone));
    }
}

TEST(comparing_finds_any_write_and_no_write_of_the_same_value) {
    EACH_VARIETY(TSR_TYPE_COMPARE_CHANGES, 300) {
        tsr_query* changed = new_reader(TSR_TERM_CHANGED);
        Owner* kept = get(world, all[280], type);
        CHECK(read_changes(changed) == 300);
        kept->number = -1;
        OK(tsr_world_replace(world, all[5], type, OWNER(5)));
        CHECK(read_changes(changed) == 1 && seen[0] == all[280] && read_changes(changed) == 0);
        OK(tsr_world_mark_changed(world, all[5], type));
        CHECK(read_changes(changed) == 1 && seen[0] == all[5]);
        OK(tsr_query_free(changed));
    }
}

TEST(bytes_are_compared_at_every_size_and_position) {
    for (size_t size = 1; size <= 130; size += size < 20 ? 1 : 11) {
        tsr_type_desc desc = plain_type(size, 1, TSR_LAYOUT_INDEXED);
        desc.flags = TSR_TYPE_COMPARE_CHANGES;
        world = counted_world(&counter);
        type = register_type(world, desc);
        for (size_t i = 0; i < 70; ++i) {
            all[i] = spawn_one(world, type, zeros);
        }
        tsr_query* changed = new_reader(TSR_TERM_CHANGED);
        CHECK(read_changes(changed) == 70);
        for (size_t byte = 0; byte < 69 * size; ++byte) {
            ++((unsigned char*)get(world, all[byte / size], type))[byte % size];
            ++*(unsigned char*)get(world, all[69], type);
            CHECK(read_changes(changed) == 2 && seen[0] == all[byte / size]);
        }
        OK(tsr_query_free(changed));
        tear_down();
    }
}

static tsr_status edit_by_step(const tsr_pass* pass, void* user_data) {
    (void)user_data;
    return tsr_world_set(pass->world, all[clock_now().step_count * 7], type, OWNER(1), NULL);
}

TEST(a_replay_repeats_its_visits_and_an_outside_reader_sees_everything) {
    EACH_VARIETY(0, 300) {
        tsr_query* outside = new_reader(TSR_TERM_CHANGED);
        tsr_entity first[20];
        OK(tsr_world_set_fixed_step(world, 1, 8, NULL));
        add_system("mark", TSR_SYSTEM_FIXED, 1, mark_visited);
        add_system("edit", TSR_SYSTEM_FIXED, 0, edit_by_step);
        CHECK(update(1.5F) == 300);
        tsr_snapshot* snapshot = snapshot_of(world);
        CHECK(read_changes(outside) == 300 && update(5.75F) == 6 && seen[0] == all[7]);
        memcpy(first, seen, sizeof first);
        OK(tsr_world_restore(world, snapshot, NULL));
        CHECK(read_changes(outside) == 300 && update(5.75F) == 6);
        CHECK(memcmp(first, seen, 6 * sizeof *seen) == 0);
        CHECK(!tsr_query_free(outside) && !tsr_snapshot_free(snapshot));
    }
}

TEST(a_restored_reader_does_not_call_a_module_that_has_gone) {
    static const char plugin = 0, host = 0;
    Owners plugins = {0};
    tsr_type_desc desc = owner_type(&plugins, TSR_LAYOUT_AUTO);
    desc.flags = TSR_TYPE_COMPARE_CHANGES;
    desc.equal = same_number;
    desc.name = "Shared";
    desc.module = &plugin;
    world = counted_world(&counter);
    type = register_type(world, desc);
    desc.user_data = &owners;
    desc.module = &host;
    CHECK(register_type(world, desc) == type);
    add_system("mark", 0, 1, mark_visited);
    tsr_snapshot* snapshot = snapshot_of(world);
    OK(tsr_world_detach_module(world, &plugin, NULL));
    CHECK(spawn_one(world, type, OWNER(1)) && update(1) == 1);
    OK(tsr_world_restore(world, snapshot, NULL));
    CHECK(spawn_one(world, type, OWNER(1)) && update(1) == 1 && plugins.alive == 0);
    OK(tsr_snapshot_free(snapshot));
    tear_down();
}

TEST(removals_are_bounded_never_allocate_and_go_with_their_reader) {
    EACH_VARIETY(0, 10) {
        size_t count = 0;
        uint64_t lost = 0;
        OK(tsr_world_shrink(world));
        const size_t before = counter.held;
        tsr_removals* unread = new_removals(5);
        for (int round = 0; round < 1000; ++round) {
            const size_t calls = counter.total_calls;
            OK(tsr_world_remove(world, all[3], type));
            CHECK(counter.total_calls == calls);
            OK(tsr_world_add(world, all[3], type, OWNER(1), NULL));
        }
        OK(tsr_removals_count(unread, &count, &lost));
        CHECK(count == 15 && lost == 985 && counter.held < before + 4096);
        CHECK(tsr_removals_at(unread, 15, seen) == TSR_ERR_OUT_OF_RANGE);
        CHECK(read_removals(unread, TSR_ERR_FULL) == 15 && read_removals(unread, TSR_DONE) == 0);
        CHECK(!tsr_removals_free(unread) && !tsr_world_shrink(world) && counter.held == before);
    }
}

static tsr_status note_system(const tsr_pass* pass, void* user_data) {
    (void)user_data;
    CHECK(pass->delta_time == 1 / 60.F && pass->system[0] == "ab"[seen_count++ % 2]);
    return TSR_OK;
}

TEST(a_second_has_sixty_interleaved_steps_and_a_stall_is_capped) {
    for (int rate = 30; rate <= 144; rate += 114) {
        size_t turns = 0;
        set_up(0, 0, 0);
        add_system("a", TSR_SYSTEM_FIXED, 0, note_system);
        add_system("b", TSR_SYSTEM_FIXED, 0, note_system);
        for (int frame = 0; frame < rate; ++frame) {
            turns += update(1 / (float)rate);
        }
        CHECK(turns == 120 && clock_now().dropped == 0 && update(10) == 16);
        CHECK(clock_now().last_dropped > 9.86 && clock_now().last_dropped < 9.87);
        tear_down();
    }
}

TEST(a_destroyed_handle_comes_back_and_create_never_repeats_one) {
    EACH_VARIETY(0, 1) {
        tsr_reference* reference = NULL;
        void* value = NULL;
        OK(tsr_reference_new(world, all[0], type, &reference));
        OK(tsr_world_destroy(world, all[0]));
        const tsr_entity next = create(world);
        CHECK(tsr_world_create_at(world, all[0]) == TSR_ERR_ALREADY_PRESENT);
        OK(tsr_world_destroy(world, next));
        OK(tsr_world_create_at(world, all[0]));
        OK(tsr_world_add(world, all[0], type, OWNER(1), NULL));
        CHECK(tsr_reference_get(reference, &value) != TSR_OK && !is_valid(world, next));
        OK(tsr_world_destroy(world, all[0]));
        CHECK(create(world) == next + ((tsr_entity)1 << 32));
        OK(tsr_reference_free(reference));
    }
}

static void forget(void* values, size_t count, void* user_data) {
    (void)user_data;
    memset(values, 0, count * sizeof(tsr_entity));
}

static void move_handles(void* to, void* from, size_t count, void* user_data) {
    (void)user_data;
    memcpy(to, from, count * sizeof(tsr_entity));
}

static tsr_status copy_handles(void* to, const void* from, size_t count, void* user_data) {
    (void)user_data;
    memcpy(to, from, count * sizeof(tsr_entity));
    return TSR_OK;
}

static tsr_status build_handle(void* value, void* user_data) {
    forget(value, 1, user_data);
    return TSR_OK;
}

TEST(a_stand_in_inside_a_queued_value_names_the_new_entity) {
    for (uint32_t variety = 0; variety < VARIETIES; ++variety) {
        const tsr_field field = {.name = "target", .kind = TSR_FIELD_ENTITY, .count = 1};
        tsr_save_desc saves = {.struct_size = sizeof saves, .fields = &field, .field_count = 1};
        tsr_type_desc desc = plain_type(sizeof(tsr_entity), sizeof(tsr_entity), variety / 2);
        tsr_commands* commands = NULL;
        tsr_entity stand_in = TSR_NULL_ENTITY;
        if (variety % 2 != 0) {
            desc.destroy = forget;
            desc.copy = copy_handles;
            desc.relocate = move_handles;
        }
        saves.construct = build_handle;
        world = counted_world(&counter);
        type = register_type(world, desc);
        OK(tsr_world_describe_saves(world, type, &saves, NULL));
        const tsr_entity hunter = create(world);
        const void* value = &hunter;
        OK(tsr_commands_new(world, &commands));
        OK(tsr_commands_spawn(commands, &type, &value, 1, &stand_in));
        OK(tsr_commands_add(commands, hunter, type, &stand_in));
        OK(tsr_world_apply(world, commands, NULL));
        const tsr_entity prey = *(tsr_entity*)get(world, hunter, type);
        CHECK(prey != stand_in && *(tsr_entity*)get(world, prey, type) == hunter);
        OK(tsr_commands_free(commands));
        tear_down();
    }
}

TEST(a_bad_step_range_index_handle_or_term_gets_a_status_and_changes_nothing) {
    const tsr_entity first_generation = (tsr_entity)1 << 32;
    tsr_cursor cursor;
    tsr_tree_loop tree;
    tsr_query* query = NULL;
    const tsr_term* own = NULL;
    size_t count = 0;
    world = counted_world(&counter);
    type = saved_type(world, stored_type(TSR_LAYOUT_AUTO, sizeof(int), "Number"));
    const tsr_entity entity = spawn_int(world, type, 1), stale = entity + first_generation;
    tsr_query* reader = new_reader(TSR_TERM_CHANGED);
    const Save before = save_of(world);
    const size_t held = counter.held;

    CHECK(tsr_world_set_fixed_step(world, NAN, 1, NULL) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(tsr_world_set_fixed_step(world, 1, 0, NULL) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(tsr_world_update_range(world, 1, 1, 0, NULL) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(tsr_world_create_at(world, 5) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(tsr_world_create_at(world, first_generation + INT32_MAX) == TSR_ERR_LIMIT);
    CHECK(tsr_world_create_at(world, UINT64_MAX) == TSR_ERR_LIMIT);
    CHECK(tsr_world_reserve_indices(world, SIZE_MAX, 2) == TSR_ERR_LIMIT);
    CHECK(tsr_world_reserve_indices(world, 1, TSR_DEFAULT_INDEX_LIMIT) == TSR_ERR_LIMIT);
    CHECK(tsr_world_set_active(world, stale, false) == TSR_ERR_STALE);
    CHECK(tsr_world_mark_changed(world, stale, type) == TSR_ERR_STALE);
    CHECK(tsr_world_set(world, stale, type, zeros, NULL) == TSR_ERR_STALE);
    CHECK(tsr_world_remove_all(world, type + 1) == TSR_ERR_UNKNOWN_TYPE);
    CHECK(tsr_cursor_begin(&cursor, world, &(tsr_term){type, TSR_TERM_CHANGED}, 1) ==
          TSR_ERR_NEEDS_READER);
    CHECK(tsr_query_new(world, &(tsr_term){type, TSR_TERM_ADDED | TSR_TERM_OPTIONAL}, 1, &query) ==
          TSR_ERR_INVALID_ARGUMENT);
    OK(tsr_query_terms(reader, &own, &count));
    CHECK(tsr_tree_loop_begin(&tree, world, own, count, true) != TSR_OK);
    OK(tsr_query_begin(reader, &cursor));
    OK(tsr_cursor_consume(&cursor, first_generation + UINT32_MAX));

    const Save after = save_of(world);
    CHECK(after.size == before.size && memcmp(after.bytes, before.bytes, after.size) == 0);
    CHECK(counter.held == held && read_changes(reader) == 1);
    free(before.bytes);
    free(after.bytes);
    OK(tsr_query_free(reader));
    tear_down();
}
