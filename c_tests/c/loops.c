/* Kept matches, resuming a cursor, and loops in parents-first order. */
#include "counted.h"

static size_t count_kept(const tsr_world* world, const tsr_term* terms, size_t term_count) {
    tsr_cursor cursor;
    tsr_batch batch;
    size_t count = 0;
    tsr_status status = tsr_cursor_first_batch(&cursor, world, terms, term_count, true, &batch);
    for (;; status = tsr_cursor_next_batch(&cursor, &batch)) {
        for (size_t i = 0; i < batch.span_count; ++i) {
            count += batch.spans[i].count;
        }
        if (status != TSR_OK) {
            CHECK(status == TSR_DONE);
            return count;
        }
    }
}

TEST(hundreds_of_different_loops_stay_within_the_bound) {
    enum { ENTITIES = 1000, TYPES = 20, BOUND = 256 * 1024 + 192 * ENTITIES };
    Counter counter = {0};
    tsr_world* world = counted_world(&counter);
    tsr_entity* entities = create_many(world, ENTITIES);
    tsr_type types[TYPES];
    for (size_t t = 0; t < TYPES; ++t) {
        types[t] = register_type(world, int_type(TSR_LAYOUT_POOLED));
        for (size_t i = 0; i < ENTITIES; i += 2) {
            OK(tsr_world_add(world, entities[i], types[t], &(int){0}, NULL));
        }
    }
    OK(tsr_world_shrink(world));
    const size_t bare = counter.held;
    size_t most = 0;
    size_t disabled_bits = 0;
    for (size_t round = 0; round < 4; ++round) {
        for (size_t pair = 0; pair < (size_t)TYPES * TYPES; ++pair) {
            const tsr_term terms[] = {{types[pair / TYPES], 0}, {types[pair % TYPES], 0}};
            CHECK(count_kept(world, terms, 2) == ENTITIES / 2);
            const size_t kept = counter.held - bare - disabled_bits;
            most = kept > most ? kept : most;
        }
        const size_t before = counter.held;
        for (size_t t = 0; t < TYPES; ++t) {
            OK(tsr_world_set_enabled(world, entities[0], types[t], false));
            OK(tsr_world_set_enabled(world, entities[0], types[t], true));
        }
        disabled_bits += counter.held - before;
    }
    CHECK(most > BOUND / 2 && most <= BOUND);
    OK(tsr_world_shrink(world));
    CHECK(counter.held == bare);
    free(entities);
    validate_and_free(world);
}

/* Eight entities of one type, and a cursor that has just handed them out. */
typedef struct Loop {
    tsr_world* world;
    tsr_term term;
    tsr_type other;
    tsr_entity at[8];
    tsr_cursor cursor;
} Loop;

static void open_loop(Loop* loop, uint32_t layout) {
    loop->world = new_world();
    loop->term = (tsr_term){register_type(loop->world, int_type(layout)), 0};
    loop->other = register_type(loop->world, int_type(TSR_LAYOUT_INDEXED));
    for (int i = 0; i < 8; ++i) {
        loop->at[i] = spawn_int(loop->world, loop->term.type_id, i);
    }
    OK(tsr_world_add(loop->world, loop->at[0], loop->other, &(int){0}, NULL));
    tsr_run run;
    OK(tsr_cursor_begin(&loop->cursor, loop->world, &loop->term, 1));
    OK(tsr_cursor_next_run(&loop->cursor, &run));
    CHECK(run.count == 8);
}

/* Says whether the loop may go on after its third entity, and frees its world. */
static bool resumes(Loop* loop) {
    CHECK(loop->cursor.changes->count != loop->cursor.seen);
    const tsr_status status = tsr_cursor_resume(&loop->cursor, loop->at[2]);
    CHECK(status == (loop->cursor.changes->count == loop->cursor.seen ? TSR_OK : TSR_ERR_STALE));
    validate_and_free(loop->world);
    return status == TSR_OK;
}

TEST(a_cursor_resumes_after_changes_to_the_visited_entity_or_to_other_types) {
    Loop loop;
    open_loop(&loop, TSR_LAYOUT_INDEXED);
    OK(tsr_world_destroy(loop.world, loop.at[2]));
    CHECK(resumes(&loop));

    open_loop(&loop, TSR_LAYOUT_INDEXED);
    OK(tsr_world_remove(loop.world, loop.at[2], loop.term.type_id));
    OK(tsr_world_add(loop.world, loop.at[2], loop.other, &(int){0}, NULL));
    CHECK(resumes(&loop));

    open_loop(&loop, TSR_LAYOUT_INDEXED);
    OK(tsr_world_add(loop.world, loop.at[5], loop.other, &(int){0}, NULL));
    OK(tsr_world_add(loop.world, loop.at[6], loop.other, &(int){0}, NULL));
    CHECK(resumes(&loop));
}

/* A loop over both types, of which the first and the fourth entity have the second. */
static void open_narrow_loop(Loop* loop, tsr_term* terms) {
    open_loop(loop, TSR_LAYOUT_INDEXED);
    OK(tsr_world_add(loop->world, loop->at[3], loop->other, &(int){0}, NULL));
    terms[0] = loop->term;
    terms[1] = (tsr_term){loop->other, 0};
    tsr_batch batch;
    OK(tsr_cursor_begin(&loop->cursor, loop->world, terms, 2));
    OK(tsr_cursor_next_batch(&loop->cursor, &batch));
}

TEST(a_cursor_resumes_after_changes_to_an_entity_that_has_lacked_a_required_type_throughout) {
    Loop loop;
    tsr_term terms[2];
    open_narrow_loop(&loop, terms);
    OK(tsr_world_destroy(loop.world, loop.at[5]));
    CHECK(resumes(&loop));

    open_narrow_loop(&loop, terms);
    OK(tsr_world_remove(loop.world, loop.at[3], loop.other));
    CHECK(!resumes(&loop));

    open_narrow_loop(&loop, terms);
    OK(tsr_world_add(loop.world, loop.at[5], loop.other, &(int){0}, NULL));
    CHECK(!resumes(&loop));

    open_narrow_loop(&loop, terms);
    OK(tsr_world_remove(loop.world, loop.at[3], loop.term.type_id));
    CHECK(!resumes(&loop));
}

TEST(a_cursor_is_stale_after_changes_ahead_or_moves) {
    Loop loop;
    open_loop(&loop, TSR_LAYOUT_INDEXED);
    OK(tsr_world_destroy(loop.world, loop.at[3]));
    CHECK(!resumes(&loop));

    open_loop(&loop, TSR_LAYOUT_INDEXED);
    OK(tsr_world_set_enabled(loop.world, loop.at[7], loop.term.type_id, false));
    OK(tsr_world_destroy(loop.world, loop.at[2]));
    CHECK(!resumes(&loop));

    open_loop(&loop, TSR_LAYOUT_PACKED);
    OK(tsr_world_remove(loop.world, loop.at[2], loop.term.type_id));
    CHECK(!resumes(&loop));

    open_loop(&loop, TSR_LAYOUT_INDEXED);
    OK(tsr_world_shrink(loop.world));
    CHECK(!resumes(&loop));

    open_loop(&loop, TSR_LAYOUT_INDEXED);
    CHECK(tsr_cursor_resume(&loop.cursor, TSR_NULL_ENTITY) == TSR_ERR_STALE);
    OK(tsr_world_clear(loop.world));
    CHECK(!resumes(&loop));
}

TEST(a_tree_loop_gives_its_rows_as_they_were_and_as_they_are) {
    EACH_LAYOUT(layout) {
        tsr_world* world = new_world();
        const tsr_type type = register_type(world, int_type(layout));
        const tsr_entity child = spawn_int(world, type, 1);
        const tsr_entity root = spawn_int(world, type, 2);
        const tsr_entity lone = spawn_int(world, type, 3);
        OK(tsr_world_set_parent(world, child, root, TSR_NULL_ENTITY));
        tsr_snapshot* snapshot = snapshot_of(world);

        const tsr_term term = {type, 0};
        tsr_tree_loop tree;
        OK(tsr_tree_loop_begin(&tree, world, &term, 1, true));
        const tsr_cell* rows = tree.rows;
        CHECK(tree.count == 3 && tree.changes->count == tree.seen);
        CHECK(rows[0].entity == lone && rows[3].entity == root && rows[6].entity == child);
        CHECK(rows[1].value == NULL && rows[4].value == NULL && rows[7].value == rows[5].value);
        CHECK(rows[5].value == get(world, root, type) && rows[8].value == get(world, child, type));

        tsr_cell row[3];
        OK(tsr_world_set_parent(world, child, lone, TSR_NULL_ENTITY));
        CHECK(tree.changes->count != tree.seen);
        OK(tsr_world_destroy(world, root));
        CHECK(tsr_tree_loop_row(&tree, 1, row) == TSR_ERR_ABSENT);
        OK(tsr_tree_loop_row(&tree, 2, row));
        CHECK(row[0].entity == child && row[1].value == get(world, lone, type));
        CHECK(tsr_tree_loop_row(&tree, 3, row) == TSR_ERR_OUT_OF_RANGE);
        OK(tsr_world_restore(world, snapshot, NULL));
        CHECK(tsr_tree_loop_row(&tree, 2, row) == TSR_DONE);

        OK(tsr_snapshot_free(snapshot));
        validate_and_free(world);
        OK(tsr_tree_loop_end(&tree));
        OK(tsr_tree_loop_end(&tree));
    }
}

TEST(a_tree_loop_needs_a_required_first_term_with_a_value) {
    tsr_world* world = new_world();
    const tsr_type type = register_type(world, int_type(TSR_LAYOUT_AUTO));
    const uint32_t flags[] = {TSR_TERM_WITHOUT, TSR_TERM_OPTIONAL, TSR_TERM_NO_VALUE};
    spawn_int(world, type, 1);
    for (size_t i = 0; i < 3; ++i) {
        const tsr_term term = {type, flags[i]};
        tsr_tree_loop tree;
        CHECK(tsr_tree_loop_begin(&tree, world, &term, 1, true) == TSR_ERR_INVALID_ARGUMENT);
        CHECK(tree.count == 0);
        OK(tsr_tree_loop_end(&tree));
    }
    validate_and_free(world);
}

static size_t count_keys(const tsr_view_world* view) {
    size_t count = 0;
    for (size_t slot = 0; slot < 64; ++slot) {
        count += view->loops.kept[slot] != NULL;
    }
    return count;
}

TEST(a_key_to_kept_matches_goes_when_its_terms_may_mean_something_else) {
    static const char key = 0;
    static const char other_key = 0;
    Counter counter = {0};
    tsr_world* world = counted_world(&counter);
    const tsr_view_world* view = NULL;
    OK(tsr_view_of_world(world, TSR_VIEW_VERSION, &view));
    const tsr_term term = {register_type(world, int_type(TSR_LAYOUT_AUTO)), 0};
    OK(tsr_view_bind_matches(world, &key, &term, 1));
    CHECK(count_keys(view) == 0);

    for (int event = 0; event < 3; ++event) {
        CHECK(count_kept(world, &term, 1) == 0);
        tsr_section section;
        OK(tsr_world_begin_parallel(world, 1, &section));
        CHECK(tsr_view_bind_matches(world, &key, &term, 1) == TSR_ERR_BUSY);
        OK(tsr_world_end_parallel(world, section, true, NULL));
        CHECK(count_keys(view) == 0);
        OK(tsr_view_bind_matches(world, &key, &term, 1));
        OK(tsr_view_bind_matches(world, &other_key, &term, 1));
        CHECK(count_keys(view) == 1);
        if (event == 0) {
            register_type(world, int_type(TSR_LAYOUT_AUTO));
        } else {
            OK(event == 1 ? tsr_world_detach_module(world, &key, NULL) : tsr_world_shrink(world));
        }
        CHECK(count_keys(view) == 0);
    }
    OK(tsr_world_free(world));
}

/* How many entities the key's matches have, or -1 if it gives none. */
static int count_by_key(const tsr_world* world, const void* key, bool keep) {
    const tsr_view_matches* matches = NULL;
    OK(tsr_view_find_matches(world, key, keep, &matches));
    int count = matches != NULL ? 0 : -1;
    for (size_t i = 0; matches != NULL && i < matches->span_count; ++i) {
        count += (int)matches->spans[i].count;
    }
    return count;
}

TEST(matches_are_updated_through_their_key_only_where_they_may_be_kept) {
    static const char key = 0;
    tsr_world* world = new_world();
    const tsr_term term = {register_type(world, int_type(TSR_LAYOUT_AUTO)), 0};
    spawn_int(world, term.type_id, 1);
    CHECK(count_kept(world, &term, 1) == 1 && count_by_key(world, &key, true) == -1);
    OK(tsr_view_bind_matches(world, &key, &term, 1));
    CHECK(count_by_key(world, &key, false) == 1);

    spawn_int(world, term.type_id, 2);
    CHECK(count_by_key(world, &key, false) == -1);
    tsr_section section;
    OK(tsr_world_begin_parallel(world, 1, &section));
    CHECK(count_by_key(world, &key, true) == -1);
    OK(tsr_world_end_parallel(world, section, true, NULL));
    CHECK(count_by_key(world, &key, true) == 2);
    CHECK(count_by_key(world, &key, false) == 2);
    validate_and_free(world);
}

TEST(keys_that_want_one_slot_each_lead_to_their_own_matches) {
    enum { TYPES = 9, BOUND = 8 };
    static const char addresses[4096] = {0};
    tsr_world* world = new_world();
    tsr_term terms[TYPES];
    for (int t = 0; t < TYPES; ++t) {
        terms[t] = (tsr_term){register_type(world, int_type(TSR_LAYOUT_AUTO)), 0};
        for (int i = 0; i < t; ++i) {
            spawn_int(world, terms[t].type_id, i);
        }
    }
    const char* keys[TYPES];
    const char* address = addresses;
    for (int t = 0; t < TYPES; ++t) {
        /* The last slot, so that the others lie past the table's end. */
        while ((uintptr_t)++address * UINT64_C(0x9E3779B97F4A7C15) >> 58 != 63) {
        }
        keys[t] = address;
        CHECK(count_kept(world, &terms[t], 1) == (size_t)t);
        OK(tsr_view_bind_matches(world, keys[t], &terms[t], 1));
    }
    for (int t = 0; t < TYPES; ++t) {
        spawn_int(world, terms[t].type_id, 0);
        CHECK(count_by_key(world, keys[t], true) == (t < BOUND ? t + 1 : -1));
    }
    validate_and_free(world);
}

TEST(no_key_is_bound_to_the_matches_of_a_type_that_has_gone) {
    static const char module = 0;
    static const char key = 0;
    tsr_world* world = new_world();
    tsr_type_desc desc = int_type(TSR_LAYOUT_AUTO);
    desc.module = &module;
    const tsr_term term = {register_type(world, desc), 0};
    spawn_int(world, term.type_id, 1);
    CHECK(count_kept(world, &term, 1) == 1);
    OK(tsr_world_detach_module(world, &module, NULL));
    OK(tsr_view_bind_matches(world, &key, &term, 1));
    CHECK(count_by_key(world, &key, true) == -1);
    tsr_cursor cursor;
    CHECK(tsr_cursor_begin(&cursor, world, &term, 1) == TSR_ERR_UNKNOWN_TYPE);
    validate_and_free(world);
}
