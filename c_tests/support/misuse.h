/* What the tests of bad input share. tests/model/misuse_coverage.rs fails if a function of the
 * header is missing from a case that applies to it. */
#ifndef TESSERA_TESTS_MISUSE_H
#define TESSERA_TESTS_MISUSE_H

#include "c_api.h"

#define NO_POINTER(...) CHECK((__VA_ARGS__) == TSR_ERR_NULL_POINTER)
#define INVALID(...) CHECK((__VA_ARGS__) == TSR_ERR_INVALID_ARGUMENT)
#define TOO_LARGE(...) CHECK((__VA_ARGS__) == TSR_ERR_LIMIT)
#define STALE(...) CHECK((__VA_ARGS__) == TSR_ERR_STALE)
#define UNKNOWN(...) CHECK((__VA_ARGS__) == TSR_ERR_UNKNOWN_TYPE)

#define SHARED __attribute__((unused)) static

/* Good arguments. A case spoils one, and makes every call that takes it. */
SHARED tsr_world* world;
SHARED tsr_manager* manager;
SHARED tsr_registry* registry;
SHARED tsr_pool* pool;
SHARED tsr_query* query;
SHARED tsr_reference* reference;
SHARED tsr_removals* removals;
SHARED tsr_cursor begun, *cursor = &begun;
SHARED tsr_entity entity, other;
SHARED tsr_type type;
SHARED tsr_term term;
SHARED tsr_type_desc desc;
SHARED tsr_observer_desc observer_desc;
SHARED size_t id, ticket, type_index;
SHARED int number = 7;
SHARED const void* sources[] = {&number};

/* Places for results. */
SHARED tsr_world* made_world;
SHARED tsr_manager* made_manager;
SHARED tsr_registry* made_registry;
SHARED tsr_pool* made_pool;
SHARED tsr_query* made_query;
SHARED tsr_reference* made_reference;
SHARED tsr_removals* made_removals;
SHARED const tsr_term* own_terms;
SHARED tsr_fixed_clock fixed_clock = {.struct_size = sizeof fixed_clock};
SHARED tsr_cursor made_cursor;
SHARED tsr_entity made_entity;
SHARED tsr_type made_type;
SHARED tsr_run run;
SHARED tsr_batch batch;
SHARED tsr_span span;
SHARED tsr_cell cells[TSR_MAX_TERMS + 2];
SHARED tsr_tree_loop tree;
SHARED tsr_packed_arrays arrays;
SHARED tsr_type_info info = {.struct_size = sizeof info};
SHARED const tsr_view_world* world_view;
SHARED const tsr_view_storage* storage_view;
SHARED const tsr_view_registry* registry_view;
SHARED const tsr_view_manager* manager_view;
SHARED void* pointer;
SHARED bool flag;
SHARED size_t size;
SHARED uint64_t serial;

static inline tsr_status never_called(tsr_world* in, tsr_entity of, void* value, void* user_data) {
    CHECK(in == NULL && of == TSR_NULL_ENTITY && value == user_data);
    return TSR_OK;
}

static inline tsr_status status_without_value(tsr_slot slot) {
    CHECK(slot.value == NULL);
    return (tsr_status)slot.status;
}

static inline void start(void) {
    desc = int_type(TSR_LAYOUT_AUTO);
    observer_desc =
        (tsr_observer_desc){.struct_size = sizeof observer_desc, .on_add = never_called};
    world = new_world();
    type = term.type_id = register_type(world, desc);
    entity = spawn_int(world, type, number);
    other = create(world);
    OK(tsr_query_new(world, &term, 1, &query));
    OK(tsr_query_begin(query, cursor));
    OK(tsr_reference_new(world, entity, type, &reference));
    OK(tsr_removals_new(world, type, 1, &removals));
    OK(tsr_manager_new(&desc, 1, NULL, &manager, NULL));
    OK(tsr_manager_create(manager, &id));
    OK(tsr_manager_add(manager, id, type_index, &number));
    OK(tsr_registry_new(&desc, NULL, &registry, NULL));
    OK(tsr_registry_store(registry, &number, &ticket));
    OK(tsr_pool_new(&desc, 2, 4, NULL, &pool, NULL));
    OK(tsr_pool_insert(pool, entity, &number, &pointer));
}

/* Checks that everything is as `start` left it. */
static inline void finish(void) {
    CHECK(entity_count(world) == 2 && component_count(world, term.type_id) == 1);
    CHECK(tsr_world_types(world, NULL, 0, &size) == TSR_OK && size == 1);
    CHECK(tsr_reference_get(reference, &pointer) == TSR_OK && *(int*)pointer == number);
    CHECK(tsr_cursor_count(cursor, &size) == TSR_OK && size == 1);
    CHECK(tsr_manager_create(manager, &size) == TSR_OK && size == 1);
    CHECK(tsr_manager_get(manager, 0, 0, &pointer) == TSR_OK && *(int*)pointer == number);
    CHECK(tsr_registry_store(registry, &number, &size) == TSR_OK && size == 1);
    CHECK(tsr_pool_arrays(pool, &arrays) == TSR_OK && arrays.count == 1);
    OK(tsr_world_shrink(world));
    OK(tsr_world_free(world));
    OK(tsr_query_free(query));
    OK(tsr_reference_free(reference));
    OK(tsr_removals_free(removals));
    OK(tsr_manager_free(manager));
    OK(tsr_registry_free(registry));
    OK(tsr_pool_free(pool));
}

#endif
