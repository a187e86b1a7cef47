/* Every function answers a stale handle or a bad size with a status, and changes nothing. */
#include "misuse.h"

static void pass_a_stale_entity(void) {
    STALE(tsr_world_add(world, entity, type, &number, &pointer));
    STALE(tsr_world_add_or_get(world, entity, type, &number, &pointer));
    STALE(tsr_world_add_unset(world, entity, type, &pointer));
    STALE(tsr_world_reserve(world, entity, type, &pointer));
    STALE(status_without_value(tsr_world_add_unset_slot(world, entity, type)));
    STALE(status_without_value(tsr_world_reserve_slot(world, entity, type)));
    STALE(tsr_world_replace(world, entity, type, &number));
    STALE(tsr_world_get(world, entity, type, &pointer));
    STALE(tsr_world_has(world, entity, type, &flag));
    STALE(tsr_world_remove(world, entity, type));
    STALE(tsr_world_set_enabled(world, entity, type, true));
    STALE(tsr_world_is_enabled(world, entity, type, &flag));
    STALE(tsr_world_destroy(world, entity));
    STALE(tsr_world_mark_written(world, entity, type));
    STALE(tsr_world_mark_changed(world, entity, type));
    STALE(tsr_world_set(world, entity, type, &number, &pointer));
    STALE(tsr_world_set_active(world, entity, false));
    STALE(tsr_world_is_active(world, entity, &flag));
    STALE(tsr_world_is_active_self(world, entity, &flag));
    STALE(tsr_query_contains(query, entity, &flag));
    STALE(tsr_world_clone(world, entity, other, NULL));
    STALE(tsr_world_set_parent(world, entity, other, TSR_NULL_ENTITY));
    STALE(tsr_world_parent(world, entity, &made_entity));
    STALE(tsr_world_first_child(world, entity, &made_entity));
    STALE(tsr_world_next_sibling(world, entity, &made_entity));
    STALE(tsr_world_children(world, entity, &made_entity, 1, &size));
    STALE(tsr_reference_new(world, entity, type, &made_reference));
    STALE(tsr_world_component_types(world, entity, &made_type, 1, &size));
    STALE(tsr_world_clone(world, other, entity, NULL));
    CHECK(tsr_world_is_valid(world, entity, &flag) == TSR_OK && !flag);
    CHECK(tsr_world_destroy_many(world, &entity, 1, &size) == TSR_OK && size == 0);
    INVALID(tsr_world_commit(world, entity, type, &pointer));
    INVALID(tsr_world_cancel(world, entity, type));
    INVALID(tsr_world_spawn_commit(world, entity, &type, 1));
    INVALID(tsr_world_spawn_cancel(world, entity, &type, 1));
    if (entity != TSR_NULL_ENTITY) {
        STALE(tsr_world_set_parent(world, other, entity, TSR_NULL_ENTITY));
        STALE(tsr_world_parents_first(world, entity, &made_entity, 1, &size));
    } else {
        STALE(tsr_cursor_consume(cursor, entity));
        STALE(tsr_cursor_resume(cursor, entity));
        STALE(tsr_cursor_rewind(cursor, entity));
        STALE(tsr_pool_insert(pool, entity, &number, &pointer));
        STALE(tsr_pool_insert_reserve(pool, entity, &pointer));
    }
    CHECK(tsr_pool_get(pool, entity, &pointer) != TSR_OK && pointer == NULL);
    CHECK(tsr_pool_remove(pool, entity) != TSR_OK);
}

TEST(a_stale_null_or_made_up_entity_is_refused) {
    start();
    const tsr_entity generation = (tsr_entity)1 << 32, dead = spawn_int(world, type, 0);
    OK(tsr_world_destroy(world, dead));
    const tsr_entity bad[] = {
        dead,      dead + generation, entity + generation, TSR_NULL_ENTITY, generation + 256,
        UINT64_MAX};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
        entity = bad[i];
        pass_a_stale_entity();
    }
    STALE(tsr_world_handle(world, (uint32_t)dead, &made_entity));
    STALE(tsr_world_handle(world, UINT32_MAX, &made_entity));
    STALE(tsr_world_unobserve(world, 0));
    STALE(tsr_world_unobserve(world, UINT64_MAX));
    finish();
}

static void pass_a_stale_id_and_ticket(void) {
    STALE(tsr_manager_destroy(manager, id));
    STALE(tsr_manager_add(manager, id, type_index, &number));
    STALE(tsr_manager_add_unset(manager, id, type_index, &pointer));
    STALE(status_without_value(tsr_manager_add_unset_slot(manager, id, type_index)));
    STALE(tsr_manager_add_reserve(manager, id, type_index, &pointer));
    STALE(tsr_manager_remove(manager, id, type_index));
    STALE(tsr_manager_has(manager, id, type_index, &flag));
    STALE(tsr_manager_get(manager, id, type_index, &pointer));
    STALE(tsr_manager_ticket(manager, id, type_index, &size));
    CHECK(tsr_manager_is_valid(manager, id, &flag) == TSR_OK && !flag);
    INVALID(tsr_manager_add_commit(manager, id, type_index));
    INVALID(tsr_manager_add_cancel(manager, id, type_index));
    STALE(tsr_manager_registry_get(manager, type_index, ticket, &pointer));
    STALE(tsr_registry_get(registry, ticket, &pointer));
    STALE(tsr_registry_remove(registry, ticket));
    CHECK(tsr_registry_is_valid(registry, ticket, &flag) == TSR_OK && !flag);
    CHECK(tsr_registry_next(registry, ticket, &size) == TSR_DONE);
    INVALID(tsr_registry_store_commit(registry, ticket));
    INVALID(tsr_registry_store_cancel(registry, ticket));
}

TEST(a_stale_or_made_up_id_or_ticket_is_refused) {
    start();
    const size_t bad[] = {1, 256, HIGH_BIT, SIZE_MAX};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
        id = ticket = bad[i];
        pass_a_stale_id_and_ticket();
    }
    finish();
}

TEST(a_query_or_reference_that_outlives_its_world_is_stale) {
    start();
    made_world = new_world();
    OK(tsr_query_new(made_world, NULL, 0, &made_query));
    OK(tsr_reference_new(made_world, create(made_world), TSR_NO_TYPE, &made_reference));
    OK(tsr_world_free(made_world));
    STALE(tsr_query_refresh(made_query));
    STALE(tsr_query_begin(made_query, &made_cursor));
    STALE(tsr_query_count(made_query, &size));
    STALE(tsr_query_world(made_query, &made_world));
    STALE(tsr_reference_get(made_reference, &pointer));
    STALE(tsr_reference_owner(made_reference, &made_world, &made_entity));
    OK(tsr_query_free(made_query));
    OK(tsr_reference_free(made_reference));
    finish();
}

static void pass_an_unknown_type(void) {
    UNKNOWN(tsr_world_mark_written(world, entity, type));
    UNKNOWN(tsr_world_mark_changed(world, entity, type));
    UNKNOWN(tsr_world_set(world, entity, type, &number, &pointer));
    UNKNOWN(tsr_world_remove_all(world, type));
    UNKNOWN(tsr_removals_new(world, type, 1, &made_removals));
    UNKNOWN(tsr_world_add(world, entity, type, &number, &pointer));
    UNKNOWN(tsr_world_add_or_get(world, entity, type, &number, &pointer));
    UNKNOWN(tsr_world_add_unset(world, entity, type, &pointer));
    UNKNOWN(tsr_world_reserve(world, entity, type, &pointer));
    UNKNOWN(status_without_value(tsr_world_add_unset_slot(world, entity, type)));
    UNKNOWN(status_without_value(tsr_world_reserve_slot(world, entity, type)));
    UNKNOWN(tsr_world_commit(world, entity, type, &pointer));
    UNKNOWN(tsr_world_cancel(world, entity, type));
    UNKNOWN(tsr_world_replace(world, entity, type, &number));
    UNKNOWN(tsr_world_get(world, entity, type, &pointer));
    UNKNOWN(tsr_world_has(world, entity, type, &flag));
    UNKNOWN(tsr_world_remove(world, entity, type));
    UNKNOWN(tsr_world_set_enabled(world, entity, type, true));
    UNKNOWN(tsr_world_is_enabled(world, entity, type, &flag));
    UNKNOWN(tsr_world_spawn(world, &type, sources, 1, &made_entity));
    UNKNOWN(tsr_world_spawn_unset(world, &type, &pointer, 1, &made_entity));
    UNKNOWN(tsr_world_spawn_reserve(world, &type, &pointer, 1, &made_entity));
    UNKNOWN(tsr_world_spawn_commit(world, entity, &type, 1));
    UNKNOWN(tsr_world_spawn_cancel(world, entity, &type, 1));
    UNKNOWN(tsr_world_observe(world, type, &observer_desc, &serial));
    UNKNOWN(tsr_world_singleton_add(world, type, &number, &pointer));
    UNKNOWN(tsr_world_singleton_reserve(world, type, &pointer));
    UNKNOWN(tsr_world_singleton_commit(world, type));
    UNKNOWN(tsr_world_singleton_cancel(world, type));
    UNKNOWN(tsr_world_singleton_get(world, type, &pointer));
    UNKNOWN(tsr_world_singleton_remove(world, type));
    UNKNOWN(tsr_world_component_count(world, type, &size));
    UNKNOWN(tsr_world_entity_at(world, type, 0, NULL, &made_entity));
    UNKNOWN(tsr_world_packed_arrays(world, type, &arrays));
    UNKNOWN(tsr_world_pin(world, type));
    UNKNOWN(tsr_world_unpin(world, type));
    UNKNOWN(tsr_world_sort(world, type, NULL, NULL));
    UNKNOWN(tsr_world_arrange(world, &type, 1));
    UNKNOWN(tsr_world_sort_state(world, type, &flag, &serial));
    UNKNOWN(tsr_world_mark_dirty(world, type));
    UNKNOWN(tsr_world_type_info(world, type, &info));
    UNKNOWN(tsr_manager_add(manager, id, type_index, &number));
    UNKNOWN(tsr_manager_add_unset(manager, id, type_index, &pointer));
    UNKNOWN(status_without_value(tsr_manager_add_unset_slot(manager, id, type_index)));
    UNKNOWN(tsr_manager_add_reserve(manager, id, type_index, &pointer));
    UNKNOWN(tsr_manager_add_commit(manager, id, type_index));
    UNKNOWN(tsr_manager_add_cancel(manager, id, type_index));
    UNKNOWN(tsr_manager_remove(manager, id, type_index));
    UNKNOWN(tsr_manager_has(manager, id, type_index, &flag));
    UNKNOWN(tsr_manager_get(manager, id, type_index, &pointer));
    UNKNOWN(tsr_manager_ticket(manager, id, type_index, &size));
    UNKNOWN(tsr_manager_registry_get(manager, type_index, ticket, &pointer));
    UNKNOWN(tsr_manager_registry_size(manager, type_index, &size));
    UNKNOWN(tsr_manager_registry_next(manager, type_index, 0, &size));
    UNKNOWN(tsr_view_of_manager_storage(manager, TSR_VIEW_VERSION, type_index, &storage_view));
    UNKNOWN(tsr_view_of_manager_registry(manager, TSR_VIEW_VERSION, type_index, &registry_view));
    if (type != TSR_NO_TYPE) {
        const tsr_term unknown = {type, TSR_TERM_OPTIONAL};
        UNKNOWN(tsr_reference_new(world, entity, type, &made_reference));
        UNKNOWN(tsr_cursor_begin_ordered(&made_cursor, world, &term, 1, type));
        UNKNOWN(tsr_cursor_begin(&made_cursor, world, &unknown, 1));
        UNKNOWN(tsr_query_new(world, &unknown, 1, &made_query));
    }
}

TEST(an_unknown_type_is_refused) {
    start();
    const tsr_type bad[] = {TSR_NO_TYPE, type + 1, type + 65536, UINT32_MAX};
    const size_t bad_index[] = {1, 65536, HIGH_BIT, SIZE_MAX};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
        type = bad[i];
        type_index = bad_index[i];
        pass_an_unknown_type();
    }
    UNKNOWN(tsr_world_type_named(world, "name", &made_type));
    UNKNOWN(tsr_world_type_of_key(world, &number, &made_type));
    UNKNOWN(tsr_world_bind_key(world, &number));
    finish();
}

static void pass_a_bad_description(tsr_type_desc bad, tsr_status refusal, const char* words) {
    tsr_error error;
    CHECK(tsr_world_find_type(world, &bad, &made_type, &error) == refusal);
    CHECK(tsr_registry_new(&bad, NULL, &made_registry, &error) == refusal);
    CHECK(tsr_manager_new(&bad, 1, NULL, &made_manager, &error) == refusal);
    CHECK(tsr_pool_new(&bad, 1, 1, NULL, &made_pool, &error) == refusal);
    CHECK(tsr_world_register_type(world, &bad, &made_type, &error) == refusal);
    CHECK(made_registry == NULL && made_manager == NULL && made_pool == NULL);
    CHECK(error.status == refusal);
    CHECK_CONTAINS(error.message, words);
}

TEST(a_bad_size_or_alignment_is_refused) {
    start();
    pass_a_bad_description(plain_type(4, 0, 0), TSR_ERR_INVALID_ARGUMENT, "power of two");
    pass_a_bad_description(plain_type(6, 3, 0), TSR_ERR_INVALID_ARGUMENT, "power of two");
    pass_a_bad_description(plain_type(6, 4, 0), TSR_ERR_INVALID_ARGUMENT, "multiple");
    pass_a_bad_description(plain_type(0, SIZE_MAX / 2 + 1, 0), TSR_ERR_LIMIT, "64 KiB");
    pass_a_bad_description(plain_type(SIZE_MAX, 1, 0), TSR_ERR_LIMIT, "256 MiB");
    pass_a_bad_description(plain_type(4, 4, 4), TSR_ERR_INVALID_ARGUMENT, "layout");
    const char* refusal = tsr_status_message(TSR_ERR_INVALID_ARGUMENT);
    pass_a_bad_description((tsr_type_desc){.struct_size = 0}, TSR_ERR_INVALID_ARGUMENT, refusal);
    desc.struct_size = SIZE_MAX - 7;
    pass_a_bad_description(desc, TSR_ERR_INVALID_ARGUMENT, refusal);
    INVALID(tsr_world_allocate(world, 4, 3, &pointer));
    INVALID(tsr_world_deallocate(world, &number, 4, 0));
    finish();
}

static void pass_a_misaligned_value(const void* value) {
    INVALID(tsr_world_add(world, other, type, value, &pointer));
    INVALID(tsr_world_add_or_get(world, other, type, value, &pointer));
    INVALID(tsr_world_replace(world, entity, type, value));
    INVALID(tsr_world_set(world, entity, type, value, &pointer));
    INVALID(tsr_world_spawn(world, &type, &value, 1, &made_entity));
    INVALID(tsr_world_singleton_add(world, type, value, &pointer));
    INVALID(tsr_manager_add(manager, id, type_index, value));
    INVALID(tsr_registry_store(registry, value, &size));
    INVALID(tsr_pool_insert(pool, other, value, &pointer));
}

TEST(a_misaligned_value_is_refused) {
    start();
    pass_a_misaligned_value((const char*)&batch + 1);
    finish();
}

static void pass_an_overflowing_count(size_t count) {
    const tsr_world_options options = {.struct_size = sizeof options, .capacity = count};
    TOO_LARGE(tsr_world_new(&options, &made_world));
    TOO_LARGE(tsr_world_reserve_entities(world, count));
    TOO_LARGE(tsr_world_reserve_indices(world, 0, count));
    TOO_LARGE(tsr_world_set_index_limit(world, count));
    TOO_LARGE(tsr_world_create_many(world, &made_entity, count));
    TOO_LARGE(tsr_world_destroy_many(world, &made_entity, count, &size));
    TOO_LARGE(tsr_world_spawn(world, &type, sources, count, &made_entity));
    TOO_LARGE(tsr_world_spawn_unset(world, &type, &pointer, count, &made_entity));
    TOO_LARGE(tsr_world_spawn_reserve(world, &type, &pointer, count, &made_entity));
    TOO_LARGE(tsr_world_spawn_commit(world, entity, &type, count));
    TOO_LARGE(tsr_world_spawn_cancel(world, entity, &type, count));
    TOO_LARGE(tsr_world_arrange(world, &type, count));
    TOO_LARGE(tsr_cursor_first_batch(&made_cursor, world, &term, count, true, &batch));
    TOO_LARGE(tsr_view_bind_matches(world, &term, &term, count));
    TOO_LARGE(tsr_tree_loop_begin(&tree, world, &term, count, true));
    TOO_LARGE(tsr_world_children(world, entity, &made_entity, count, &size));
    TOO_LARGE(tsr_world_parents_first(world, entity, &made_entity, count, &size));
    TOO_LARGE(tsr_world_types(world, &made_type, count, &size));
    TOO_LARGE(tsr_world_component_types(world, entity, &made_type, count, &size));
    TOO_LARGE(tsr_world_allocate(world, count, 8, &pointer));
    TOO_LARGE(tsr_world_deallocate(world, &serial, count, 8));
    TOO_LARGE(tsr_cursor_begin(&made_cursor, world, &term, count));
    TOO_LARGE(tsr_cursor_begin_ordered(&made_cursor, world, &term, count, TSR_NO_TYPE));
    TOO_LARGE(tsr_query_new(world, &term, count, &made_query));
    TOO_LARGE(tsr_manager_new(&desc, count, NULL, &made_manager, NULL));
    TOO_LARGE(tsr_manager_reserve(manager, count));
    TOO_LARGE(tsr_registry_reserve(registry, count));
    TOO_LARGE(tsr_pool_new(&desc, count, 1, NULL, &made_pool, NULL));
    TOO_LARGE(tsr_pool_new(&desc, 1, count, NULL, &made_pool, NULL));
    INVALID(tsr_cursor_slice(cursor, count, count));
    CHECK(tsr_world_entity_at(world, type, count, NULL, &made_entity) == TSR_ERR_OUT_OF_RANGE);
}

TEST(an_overflowing_count_is_refused) {
    start();
    pass_an_overflowing_count(SIZE_MAX);
    // With 32 bits, half of the range is still a capacity that a world allows.
    pass_an_overflowing_count(sizeof(size_t) > 4 ? SIZE_MAX / 2 : SIZE_MAX / 4 * 3);
    finish();
}

TEST(a_call_out_of_turn_is_refused) {
    start();
    INVALID(tsr_world_commit(world, entity, type, &pointer));
    INVALID(tsr_world_singleton_commit(world, type));
    INVALID(tsr_world_singleton_cancel(world, type));
    INVALID(tsr_pool_insert_commit(pool, &pointer));
    INVALID(tsr_pool_insert_cancel(pool));
    INVALID(tsr_cursor_rewind(cursor, entity));
    CHECK(tsr_world_unpin(world, type) == TSR_ERR_WRONG_LAYOUT);
    CHECK(tsr_view_of_world(world, 0, &world_view) == TSR_ERR_UNSUPPORTED);
    CHECK(*tsr_status_message(-1) != 0 && *tsr_status_message(INT32_MAX) != 0);
    finish();
}
