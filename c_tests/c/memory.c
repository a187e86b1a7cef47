/* Memory follows what lives, tsr_world_memory_use counts all of it, and a shrink reaches it. */
// test-flags: -pthread
#include "counted.h"

enum { LARGE = 200000, BURST = 20000, KIB = 1024 };

static Counter counter;

/* The bytes in use, on which the world and its allocator must agree. */
static size_t in_use(const tsr_world* world) {
    size_t bytes = 0;
    OK(tsr_world_memory_use(world, &bytes));
    CHECK(bytes == counter.held);
    return bytes;
}

static size_t after_shrink(tsr_world* world) {
    OK(tsr_world_shrink(world));
    return in_use(world);
}

static size_t snapshot_size(tsr_world* world) {
    const size_t before = in_use(world);
    tsr_snapshot* snapshot = snapshot_of(world);
    size_t bytes = 0;
    OK(tsr_snapshot_memory_use(snapshot, &bytes));
    CHECK(in_use(world) >= before + bytes);
    OK(tsr_snapshot_free(snapshot));
    return bytes;
}

static void finish(tsr_world* world) {
    validate_and_free(world);
    CHECK(counter.held == 0);
}

TEST(rare_types_cost_little_in_a_large_world_and_its_snapshot) {
    enum { TYPES = 20, EACH = 32 * KIB };
    EACH_STORAGE(storage) {
        tsr_world* world = counted_world(&counter);
        tsr_entity* entities = create_many(world, LARGE);
        const size_t bare_snapshot = snapshot_size(world);
        const size_t bare = in_use(world);
        for (int i = 0; i < TYPES; ++i) {
            const tsr_type type = register_type(world, stored_type(storage, 16, NULL));
            OK(tsr_world_add(world, entities[i], type, zeros, NULL));
            OK(tsr_world_add(world, entities[LARGE - 1 - i], type, zeros, NULL));
        }
        CHECK((in_use(world) - bare) / TYPES < EACH);
        CHECK((snapshot_size(world) - bare_snapshot) / TYPES < EACH);
        free(entities);
        finish(world);
    }
}

TEST(a_snapshot_does_not_pay_for_values_that_are_gone) {
    enum { COUNT = 8000, SIZE = 512 };
    EACH_STORAGE(storage) {
        for (size_t survivors = 0; survivors < 2; ++survivors) {
            tsr_world* world = counted_world(&counter);
            const tsr_type type = register_type(world, stored_type(storage, SIZE, NULL));
            tsr_entity* entities = create_many(world, COUNT);
            for (size_t i = 0; i < COUNT; ++i) {
                OK(tsr_world_add(world, entities[i], type, zeros, NULL));
            }
            OK(tsr_world_destroy_many(world, entities, COUNT - survivors, NULL));
            CHECK(snapshot_size(world) < (size_t)COUNT * SIZE / 10);
            free(entities);
            finish(world);
        }
    }
}

enum { SCENE_TYPES = 10 };

static tsr_world* scene_world(uint32_t storage, tsr_type* types) {
    tsr_world* world = counted_world(&counter);
    for (int i = 0; i < SCENE_TYPES; ++i) {
        const char name[] = {(char)('a' + i), 0};
        types[i] = register_type(world, stored_type(storage, 24, name));
    }
    return world;
}

/* A merge gives each of the scene's 1,024 sets of types a block of its own, which stays mostly
 * empty. */
TEST(a_merged_scene_does_not_pay_for_the_empty_slots_of_its_blocks) {
    enum { COUNT = 30000, BOOKKEEPING = 200 * COUNT };
    EACH_STORAGE(storage) {
        tsr_type types[SCENE_TYPES];
        tsr_world* world = scene_world(storage, types);
        for (uint32_t i = 0; i < COUNT; ++i) {
            const tsr_entity entity = create(world);
            const uint32_t mix = i * 2654435761U >> 16;
            for (int type = 0; type < SCENE_TYPES; ++type) {
                if (mix >> type & 1) {
                    OK(tsr_world_add(world, entity, types[type], zeros, NULL));
                }
            }
        }
        const Save save = save_of(world);
        finish(world);
        size_t bytes[2];
        for (int merge = 0; merge < 2; ++merge) {
            world = scene_world(storage, types);
            OK(load_save(world, save, merge ? TSR_LOAD_MERGE : 0));
            bytes[merge] = in_use(world);
            finish(world);
        }
        /* Only a type that asks to be indexed has room for a value in every slot. */
        const size_t factor = storage == TSR_LAYOUT_INDEXED ? 9 : 5;
        CHECK(bytes[1] < factor * bytes[0] / 2 + BOOKKEEPING);
        free(save.bytes);
    }
}

/* What a merge of three entities allocates, beside types and entities that it has no use for. */
static Counter cost_of_a_merge(uint32_t storage, int unused_types, size_t other_entities) {
    tsr_world* world = counted_world(&counter);
    const tsr_type type = register_type(world, stored_type(storage, 8, "part"));
    for (int i = 0; i < 3; ++i) {
        spawn_one(world, type, zeros);
    }
    const Save prefab = save_of(world);
    for (int i = 0; i < unused_types; ++i) {
        char name[32];
        snprintf(name, sizeof name, "unused %d", i);
        register_type(world, stored_type(storage, 8, name));
    }
    free(create_many(world, other_entities));
    /* The first may open a block. */
    OK(load_save(world, prefab, TSR_LOAD_MERGE));
    counter.total_bytes = counter.total_calls = 0;
    OK(load_save(world, prefab, TSR_LOAD_MERGE));
    const Counter cost = counter;
    CHECK(component_count(world, type) == 9);
    free(prefab.bytes);
    finish(world);
    return cost;
}

TEST(a_small_merge_allocates_the_same_whatever_else_the_world_holds) {
    EACH_STORAGE(storage) {
        const Counter alone = cost_of_a_merge(storage, 0, 256 * 2 + 1);
        const Counter beside_types = cost_of_a_merge(storage, 1000, 256 * 2 + 1);
        const Counter beside_entities = cost_of_a_merge(storage, 0, 256 * 400 + 1);
        CHECK(beside_types.total_calls == alone.total_calls);
        CHECK(beside_types.total_bytes == alone.total_bytes);
        CHECK(beside_entities.total_calls == alone.total_calls);
        CHECK(beside_entities.total_bytes == alone.total_bytes);
    }
}

/* A world with one type that BURST entities have, and a second, large type that none has. */
typedef struct Crowd {
    tsr_world* world;
    tsr_term term;
    tsr_type large;
    tsr_entity* entities;
    size_t at_rest;
} Crowd;

static Crowd new_crowd(uint32_t storage, size_t stride) {
    Crowd crowd = {.world = counted_world(&counter)};
    crowd.term.type_id = register_type(crowd.world, stored_type(storage, 4, NULL));
    crowd.large = register_type(crowd.world, stored_type(storage, 200, NULL));
    crowd.entities = create_many(crowd.world, BURST * stride);
    for (size_t i = 0; i < BURST; ++i) {
        OK(tsr_world_add(crowd.world, crowd.entities[i * stride], crowd.term.type_id, zeros, NULL));
    }
    OK(tsr_world_set_thread_count(crowd.world, 1));
    crowd.at_rest = after_shrink(crowd.world);
    return crowd;
}

/* The crowd has grown, and a shrink brings it back to within `slack` of where it began. */
static void check_shrinks_back(const Crowd* crowd, size_t slack) {
    CHECK(in_use(crowd->world) > crowd->at_rest + slack);
    CHECK(after_shrink(crowd->world) <= crowd->at_rest + slack);
}

static void end_crowd(Crowd crowd) {
    free(crowd.entities);
    finish(crowd.world);
}

/* Queues a large value for each match, and its removal. */
static tsr_status queue_burst(const tsr_pass* pass, void* user_data) {
    const Crowd* crowd = user_data;
    tsr_visit visit;
    OK(tsr_visit_begin(&visit, pass, 0));
    while (tsr_visit_next(&visit) == TSR_OK) {
        OK(tsr_commands_add(pass->commands, visit.entity, crowd->large, zeros));
        OK(tsr_commands_remove(pass->commands, visit.entity, crowd->large));
    }
    return TSR_OK;
}

TEST(a_shrink_reaches_the_hosts_command_buffers) {
    EACH_STORAGE(storage) {
        const Crowd crowd = new_crowd(storage, 1);
        tsr_commands* commands = NULL;
        OK(tsr_commands_new(crowd.world, &commands));
        for (size_t i = 0; i < BURST; ++i) {
            OK(tsr_commands_add(commands, crowd.entities[i], crowd.large, zeros));
        }
        OK(tsr_commands_clear(commands));
        check_shrinks_back(&crowd, KIB);

        /* What is queued survives a shrink. */
        OK(tsr_commands_add(commands, crowd.entities[0], crowd.large, zeros));
        after_shrink(crowd.world);
        OK(tsr_world_apply(crowd.world, commands, NULL));
        CHECK(component_count(crowd.world, crowd.large) == 1);
        OK(tsr_commands_free(commands));
        end_crowd(crowd);
    }
}

TEST(a_shrink_reaches_the_buffers_of_systems_and_slices) {
    EACH_STORAGE(storage) {
        for (uint32_t flags = 0; flags <= TSR_SYSTEM_PARALLEL; ++flags) {
            Crowd crowd = new_crowd(storage, 1);
            const tsr_system_desc desc = {.struct_size = sizeof desc,
                                          .name = "burst",
                                          .flags = flags,
                                          .terms = &crowd.term,
                                          .term_count = 1,
                                          .run = queue_burst,
                                          .user_data = &crowd};
            OK(tsr_world_add_system(crowd.world, &desc, NULL));
            OK(tsr_world_update(crowd.world, 1, NULL));
            check_shrinks_back(&crowd, (size_t)8 * KIB);
            end_crowd(crowd);
        }
    }
}

static tsr_status do_nothing(const tsr_pass* pass, void* user_data) {
    (void)pass, (void)user_data;
    return TSR_OK;
}

TEST(the_thread_pools_memory_is_counted) {
    const Crowd crowd = new_crowd(TSR_LAYOUT_AUTO, 1);
    tsr_pass pass;
    OK(tsr_world_pass(crowd.world, &crowd.term, 1, &pass));
    OK(tsr_pass_run_parallel(&pass, do_nothing, NULL, NULL));
    const size_t alone = in_use(crowd.world);
    OK(tsr_world_set_thread_count(crowd.world, 4));
    OK(tsr_world_pass(crowd.world, &crowd.term, 1, &pass));
    OK(tsr_pass_run_parallel(&pass, do_nothing, NULL, NULL));
    CHECK(in_use(crowd.world) > alone);
    end_crowd(crowd);
}

TEST(a_shrink_reaches_the_matches_that_queries_and_systems_keep) {
    EACH_STORAGE(storage) {
        Crowd crowd = new_crowd(storage, 9);
        const tsr_system_desc desc = {.struct_size = sizeof desc,
                                      .name = "idle",
                                      .terms = &crowd.term,
                                      .term_count = 1,
                                      .run = do_nothing};
        tsr_query* query = NULL;
        OK(tsr_query_new(crowd.world, &crowd.term, 1, &query));
        OK(tsr_world_add_system(crowd.world, &desc, NULL));
        crowd.at_rest = after_shrink(crowd.world);
        for (int i = 0; i < 4; ++i) {
            OK(tsr_query_refresh(query));
            OK(tsr_world_update(crowd.world, 1, NULL));
        }
        check_shrinks_back(&crowd, KIB);
        size_t count = 0;
        OK(tsr_query_count(query, &count));
        CHECK(count == BURST);
        OK(tsr_query_free(query));
        end_crowd(crowd);
    }
}

enum { HANDLES = 2000 };

TEST(a_shrink_reaches_what_freed_queries_snapshots_and_buffers_left) {
    static tsr_query* queries[HANDLES];
    static tsr_snapshot* snapshots[HANDLES];
    static tsr_commands* buffers[HANDLES];
    const Crowd crowd = new_crowd(TSR_LAYOUT_AUTO, 1);
    for (int i = 0; i < HANDLES; ++i) {
        OK(tsr_query_new(crowd.world, &crowd.term, 1, &queries[i]));
        OK(tsr_snapshot_new(crowd.world, &snapshots[i]));
        OK(tsr_commands_new(crowd.world, &buffers[i]));
    }
    OK(tsr_world_snapshot(crowd.world, snapshots[0], NULL));
    OK(tsr_world_restore(crowd.world, snapshots[0], NULL));
    for (int i = 0; i < HANDLES; ++i) {
        OK(tsr_query_free(queries[i]));
        OK(tsr_snapshot_free(snapshots[i]));
        OK(tsr_commands_free(buffers[i]));
    }
    check_shrinks_back(&crowd, KIB);
    end_crowd(crowd);
}

TEST(a_shrink_reaches_what_freed_references_left) {
    static tsr_reference* references[HANDLES];
    EACH_STORAGE(storage) {
        const Crowd crowd = new_crowd(storage, 1);
        for (int i = 0; i < HANDLES; ++i) {
            OK(tsr_reference_new(crowd.world, crowd.entities[i], crowd.term.type_id,
                                 &references[i]));
        }
        for (int i = 0; i < HANDLES; ++i) {
            OK(tsr_reference_free(references[i]));
        }
        check_shrinks_back(&crowd, KIB);
        end_crowd(crowd);
    }
}

static tsr_status ignore(tsr_world* world, tsr_entity entity, void* value, void* user_data) {
    (void)world, (void)entity, (void)value, (void)user_data;
    return TSR_OK;
}

TEST(a_shrink_reaches_what_detached_observers_left) {
    static tsr_observer observers[HANDLES];
    const Crowd crowd = new_crowd(TSR_LAYOUT_AUTO, 1);
    const tsr_observer_desc desc = {.struct_size = sizeof desc, .on_add = ignore};
    for (int i = 0; i < HANDLES; ++i) {
        OK(tsr_world_observe(crowd.world, crowd.large, &desc, &observers[i]));
    }
    for (int i = 0; i < HANDLES; ++i) {
        OK(tsr_world_unobserve(crowd.world, observers[i]));
    }
    check_shrinks_back(&crowd, KIB);
    end_crowd(crowd);
}

TEST(a_shrink_reaches_what_removed_systems_left) {
    const Crowd crowd = new_crowd(TSR_LAYOUT_AUTO, 1);
    char name[16];
    const tsr_system_desc desc = {.struct_size = sizeof desc, .name = name, .run = do_nothing};
    for (int i = 0; i < 2 * HANDLES; ++i) {
        snprintf(name, sizeof name, "%d", i % HANDLES);
        OK(i < HANDLES ? tsr_world_add_system(crowd.world, &desc, NULL)
                       : tsr_world_remove_system(crowd.world, name));
    }
    check_shrinks_back(&crowd, KIB);
    end_crowd(crowd);
}

TEST(an_emptied_and_shrunk_world_keeps_under_a_byte_for_each_entity_that_it_had) {
    EACH_STORAGE(storage) {
        tsr_world* world = counted_world(&counter);
        const tsr_type type = register_type(world, stored_type(storage, 16, NULL));
        tsr_entity* entities = create_many(world, LARGE);
        for (size_t i = 1; i < LARGE; ++i) {
            OK(tsr_world_add(world, entities[i], type, zeros, NULL));
            if (i % 100 == 0) {
                OK(tsr_world_set_enabled(world, entities[i], type, false));
                OK(tsr_world_set_parent(world, entities[i], entities[0], TSR_NULL_ENTITY));
            }
        }
        OK(tsr_world_clear(world));
        CHECK(after_shrink(world) < LARGE);
        free(entities);
        finish(world);
    }
}
