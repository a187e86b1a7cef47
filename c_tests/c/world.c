/* A world whose types are described at run time: loops, addresses, indices and memory. */
#include "c_api.h"

typedef struct Vector {
    float x, y;
} Vector;

static uint32_t index_of(tsr_entity entity) {
    return (uint32_t)entity;
}

static size_t count_runs(const tsr_world* world, tsr_type type) {
    const tsr_term term = {type, 0};
    tsr_cursor cursor;
    tsr_run run;
    size_t runs = 0;
    OK(tsr_cursor_begin(&cursor, world, &term, 1));
    while (tsr_cursor_next_run(&cursor, &run) == TSR_OK) {
        ++runs;
    }
    return runs;
}

TEST(a_loop_over_runs_moves_exactly_the_entities_that_match) {
    EACH_LAYOUT(layout) {
        tsr_world* world = new_world();
        const tsr_type_desc vector = plain_type(sizeof(Vector), sizeof(float), layout);
        tsr_type types[3];
        types[0] = register_type(world, vector);
        types[1] = register_type(world, vector);
        types[2] = register_type(world, plain_type(0, 1, TSR_LAYOUT_AUTO));
        tsr_entity entities[900];
        for (size_t i = 0; i < 900; ++i) {
            const void* values[] = {&(Vector){(float)i, 0}, &(Vector){1, 2}, NULL};
            OK(tsr_world_spawn(world, types, values, 1 + i % 3, &entities[i]));
        }
        const tsr_term terms[] = {{types[2], TSR_TERM_WITHOUT}, {types[0], 0}, {types[1], 0}};
        tsr_cursor cursor;
        tsr_run run;
        OK(tsr_cursor_begin(&cursor, world, terms, 3));
        while (tsr_cursor_next_run(&cursor, &run) == TSR_OK) {
            Vector* positions = run.values[0];
            const Vector* velocities = run.values[1];
            for (size_t i = 0; i < run.count; ++i) {
                positions[i].x += velocities[i].x;
                positions[i].y += velocities[i].y;
            }
        }
        for (size_t i = 0; i < 900; ++i) {
            const Vector* position = get(world, entities[i], types[0]);
            const float steps = i % 3 == 1 ? 1.F : 0.F;
            CHECK(position->x == (float)i + steps && position->y == 2 * steps);
        }
        OK(tsr_world_free(world));
    }
}

enum { CROWD = 600 };

/* Entity i has the number i. */
typedef struct Crowd {
    tsr_world* world;
    tsr_type type;
    tsr_entity entities[CROWD];
    int visits[CROWD];
} Crowd;

/* Visits a new crowd with `body`, in index order or in its packed array's. Counts the visits. */
static int visit_crowd(uint32_t layout, bool ordered, void (*body)(Crowd*, int)) {
    Crowd crowd = {.world = new_world()};
    crowd.type = register_type(crowd.world, int_type(layout));
    for (int i = 0; i < CROWD; ++i) {
        crowd.entities[i] = spawn_int(crowd.world, crowd.type, i);
    }
    const tsr_term term = {crowd.type, 0};
    tsr_cursor cursor;
    tsr_run run;
    int total = 0;
    CHECK(!ordered || tsr_world_pin(crowd.world, crowd.type) == TSR_OK);
    OK(tsr_cursor_begin_ordered(&cursor, crowd.world, &term, 1, ordered ? crowd.type : 0));
    while (tsr_cursor_next_run(&cursor, &run) == TSR_OK) {
        for (size_t i = 0; i < run.count; ++i) {
            const int number = ((const int*)run.values[0])[i];
            CHECK(number >= 0 && run.entities[i] == crowd.entities[number]);
            CHECK(is_valid(crowd.world, run.entities[i]) && ++crowd.visits[number] == 1);
            ++total;
            body(&crowd, number);
            if (cursor.changes->count != cursor.seen) {
                OK(tsr_cursor_rewind(&cursor, run.entities[i]));
                break;
            }
        }
    }
    for (int i = 0; i < CROWD; ++i) {
        CHECK(crowd.visits[i] == 1 || !is_valid(crowd.world, crowd.entities[i]));
    }
    OK(tsr_world_free(crowd.world));
    return total;
}

static void destroy_all(Crowd* crowd, int number) {
    (void)number;
    OK(tsr_world_destroy_many(crowd->world, crowd->entities, CROWD, NULL));
}

static void destroy_ahead(Crowd* crowd, int number) {
    if (number % 10 == 0) {
        OK(tsr_world_destroy(crowd->world, crowd->entities[number + 3]));
    }
}

static void spawn_another(Crowd* crowd, int number) {
    spawn_int(crowd->world, crowd->type, -1 - number);
}

static void replace_ahead(Crowd* crowd, int number) {
    destroy_ahead(crowd, number);
    spawn_another(crowd, number);
}

TEST(a_loop_never_visits_what_its_body_destroyed) {
    EACH_LAYOUT(layout) {
        CHECK(visit_crowd(layout, false, destroy_all) == 1);
        CHECK(visit_crowd(layout, false, destroy_ahead) == CROWD - CROWD / 10);
    }
    CHECK(visit_crowd(TSR_LAYOUT_PACKED, true, destroy_all) == 1);
    CHECK(visit_crowd(TSR_LAYOUT_PACKED, true, destroy_ahead) == CROWD - CROWD / 10);
}

TEST(a_loop_never_visits_what_its_body_spawned) {
    EACH_LAYOUT(layout) {
        CHECK(visit_crowd(layout, false, spawn_another) == CROWD);
        CHECK(visit_crowd(layout, false, replace_ahead) == CROWD - CROWD / 10);
    }
}

TEST(a_component_stays_put_while_everything_around_it_changes) {
    for (uint32_t layout = 0; layout < TSR_LAYOUT_PACKED; ++layout) {
        Owners owners = {0};
        tsr_world* world = new_world();
        const tsr_type type = register_type(world, owner_type(&owners, layout));
        const tsr_entity older = spawn_one(world, type, OWNER(0));
        const tsr_entity holder = spawn_one(world, type, OWNER(1));
        const void* held = get(world, holder, type);
        OK(tsr_world_add(world, holder, register_type(world, int_type(layout)), &(int){2}, NULL));
        for (int i = 0; i < 100000; ++i) {
            const tsr_entity other = spawn_one(world, type, OWNER(i));
            CHECK(i % 3 != 0 || tsr_world_remove(world, other, type) == TSR_OK);
        }
        OK(tsr_world_remove(world, older, type));
        OK(tsr_world_shrink(world));
        CHECK(get(world, holder, type) == held && number_of(held) == 1);
        OK(tsr_world_free(world));
        CHECK(owners.alive == 0);
    }
}

TEST(a_copy_of_another_component_is_true_while_storage_grows) {
    EACH_LAYOUT(layout) {
        Owners owners = {0};
        tsr_world* world = new_world();
        const tsr_type types[] = {register_type(world, int_type(layout)),
                                  register_type(world, owner_type(&owners, layout))};
        tsr_entity last = spawn_int(world, types[0], 7);
        OK(tsr_world_add(world, last, types[1], OWNER(8), NULL));
        for (int i = 0; i < 1100; ++i) {
            const void* sources[] = {get(world, last, types[0]), get(world, last, types[1])};
            if (i % 3 == 0) {
                last = create(world);
                OK(tsr_world_add(world, last, types[0], sources[0], NULL));
                OK(tsr_world_add(world, last, types[1], sources[1], NULL));
            } else {
                OK(tsr_world_spawn(world, types, sources, 2, &last));
            }
            CHECK(get_int(world, last, types[0]) == 7);
            CHECK(number_of(get(world, last, types[1])) == 8);
        }
        OK(tsr_world_free(world));
    }
}

TEST(a_second_add_is_refused_and_the_first_value_stands) {
    EACH_LAYOUT(layout) {
        Owners owners = {0};
        tsr_world* world = new_world();
        const tsr_type plain = register_type(world, int_type(layout));
        const tsr_type owning = register_type(world, owner_type(&owners, layout));
        const tsr_entity entity = spawn_int(world, plain, 1);
        OK(tsr_world_add(world, entity, owning, OWNER(1), NULL));
        CHECK(tsr_world_add(world, entity, plain, &(int){2}, NULL) == TSR_ERR_ALREADY_PRESENT);
        CHECK(tsr_world_add(world, entity, owning, OWNER(2), NULL) == TSR_ERR_ALREADY_PRESENT);
        CHECK(get_int(world, entity, plain) == 1 && number_of(get(world, entity, owning)) == 1);
        CHECK(owners.alive == 1);
        OK(tsr_world_free(world));
    }
}

TEST(every_address_is_aligned) {
    static unsigned char room[2 * 4096];
    const void* source = room + (4096 - (uintptr_t)room % 4096) % 4096;
    for (size_t alignment = 64; alignment <= 4096; alignment *= 64) {
        EACH_LAYOUT(layout) {
            tsr_world* world = new_world();
            const tsr_type type = register_type(world, plain_type(alignment, alignment, layout));
            for (int i = 0; i < 300; ++i) {
                CHECK((uintptr_t)get(world, spawn_one(world, type, source), type) % alignment == 0);
            }
            void* slot = NULL;
            OK(tsr_world_reserve(world, create(world), type, &slot));
            CHECK((uintptr_t)slot % alignment == 0);
            OK(tsr_world_singleton_add(world, type, source, &slot));
            CHECK((uintptr_t)slot % alignment == 0);
            OK(tsr_world_free(world));
        }
    }
}

TEST(an_index_whose_generations_run_out_is_retired) {
    const tsr_world_options options = {.struct_size = sizeof options,
                                       .first_generation = UINT32_MAX - 2};
    tsr_world* world = NULL;
    OK(tsr_world_new(&options, &world));
    const tsr_entity first = create(world);
    OK(tsr_world_destroy(world, first));
    for (uint32_t i = 1; i < 2000; ++i) {
        const tsr_entity entity = create(world);
        CHECK(entity >> 32 >= UINT32_MAX - 2 && (i < 3) == (index_of(entity) == index_of(first)));
        CHECK(!is_valid(world, first));
        OK(tsr_world_destroy(world, entity));
        CHECK(i % 100 != 0 || tsr_world_shrink(world) == TSR_OK);
    }
    OK(tsr_world_free(world));
}

TEST(removing_a_packed_value_destroys_that_value) {
    Owners owners = {0};
    tsr_world* world = new_world();
    const tsr_type type = register_type(world, owner_type(&owners, TSR_LAYOUT_PACKED));
    const tsr_entity first = spawn_one(world, type, OWNER(1));
    const tsr_entity second = spawn_one(world, type, OWNER(2));
    OK(tsr_world_remove(world, first, type));
    CHECK(owners.alive == 1 && owners.last_destroyed == 1);
    CHECK(number_of(get(world, second, type)) == 2);
    OK(tsr_world_free(world));
}

static tsr_status greater(tsr_world* world, const void* left, const void* right, bool* is_less,
                          void* user_data) {
    (void)world;
    (void)user_data;
    *is_less = *(const int*)left > *(const int*)right;
    return TSR_OK;
}

TEST(after_a_sort_each_entity_still_gets_its_own_pair) {
    EACH_LAYOUT(layout) {
        tsr_world* world = new_world();
        const tsr_term terms[] = {{register_type(world, int_type(TSR_LAYOUT_PACKED)), 0},
                                  {register_type(world, int_type(layout)), 0}};
        const tsr_type key = terms[0].type_id;
        for (int i = 0; i < 500; ++i) {
            const int number = i * 7 % 500;
            const tsr_entity entity = spawn_int(world, key, number);
            OK(tsr_world_add(world, entity, terms[1].type_id, &(int){-number}, NULL));
        }
        OK(tsr_world_sort(world, key, greater, NULL));
        OK(tsr_world_pin(world, key));
        for (int ordered = 0; ordered < 2; ++ordered) {
            tsr_cursor cursor;
            tsr_run run;
            int left = 500;
            OK(tsr_cursor_begin_ordered(&cursor, world, terms, 2, ordered ? key : TSR_NO_TYPE));
            while (tsr_cursor_next_run(&cursor, &run) == TSR_OK) {
                for (size_t i = 0; i < run.count; ++i) {
                    const int number = ((const int*)run.values[0])[i];
                    CHECK(((const int*)run.values[1])[i] == -number);
                    --left;
                    CHECK(get_int(world, run.entities[i], key) == number);
                    CHECK(!ordered || number == left);
                }
            }
            CHECK(left == 0);
        }
        OK(tsr_world_free(world));
    }
}

enum { MILLION = 1000000 };
static tsr_entity many[MILLION];

static size_t memory_use(const tsr_world* world) {
    size_t bytes = 0;
    OK(tsr_world_memory_use(world, &bytes));
    return bytes;
}

TEST(shrink_returns_the_memory_of_a_million_entities) {
    tsr_world* world = new_world();
    tsr_type types[4];
    EACH_LAYOUT(layout) {
        types[layout] = register_type(world, int_type(layout));
    }
    for (int i = 0; i < MILLION; ++i) {
        many[i] = spawn_int(world, types[i % 4], i);
    }
    const size_t full = memory_use(world);
    OK(tsr_world_destroy_many(world, many, MILLION, NULL));
    OK(tsr_world_shrink(world));
    CHECK(full > 12 * (size_t)MILLION && memory_use(world) < full / 25);
    CHECK(!is_valid(world, many[0]) && create(world) != many[0]);
    OK(tsr_world_free(world));
}

TEST(churn_at_a_steady_count_does_not_grow_memory) {
    EACH_LAYOUT(layout) {
        tsr_world* world = new_world();
        const tsr_type type = register_type(world, plain_type(8, 4, layout));
        const Vector value = {0, 0};
        size_t settled = 0;
        for (size_t i = 0; i < 100000; ++i) {
            tsr_entity* entity = &many[i * 7919 % 2000];
            CHECK(i < 2000 || tsr_world_destroy(world, *entity) == TSR_OK);
            *entity = spawn_one(world, type, &value);
            settled = i == 10000 ? memory_use(world) : settled;
        }
        CHECK(memory_use(world) <= settled);
        OK(tsr_world_free(world));
    }
}

TEST(a_chain_a_million_deep_is_built_walked_and_destroyed) {
    tsr_world* world = new_world();
    OK(tsr_world_create_many(world, many, MILLION));
    for (size_t i = 1; i < MILLION; ++i) {
        OK(tsr_world_set_parent(world, many[i], many[i - 1], TSR_NULL_ENTITY));
    }
    const tsr_entity root = many[0], leaf = many[MILLION - 1];
    CHECK(tsr_world_set_parent(world, root, leaf, TSR_NULL_ENTITY) == TSR_ERR_CYCLE);
    size_t count = 0;
    memset(many, 0, sizeof many);
    OK(tsr_world_parents_first(world, root, many, MILLION, &count));
    CHECK(count == MILLION && many[0] == root && many[MILLION - 1] == leaf);
    OK(tsr_world_destroy(world, root));
    CHECK(entity_count(world) == 0);
    OK(tsr_world_free(world));
}

TEST(the_lowest_free_index_is_reused_first) {
    tsr_world* world = new_world();
    OK(tsr_world_create_many(world, many, 1000));
    const size_t freed[] = {300, 7, 900, 8};
    for (size_t i = 0; i < 4; ++i) {
        OK(tsr_world_destroy(world, many[freed[i]]));
    }
    const uint32_t reused[] = {7, 8, 300, 900, 1000};
    for (size_t i = 0; i < 5; ++i) {
        CHECK(index_of(create(world)) == reused[i]);
    }
    OK(tsr_world_free(world));
}

TEST(a_kind_gets_blocks_of_its_own_once_it_is_common) {
    tsr_world* world = new_world();
    tsr_type types[2];
    types[0] = register_type(world, int_type(TSR_LAYOUT_AUTO));
    types[1] = register_type(world, int_type(TSR_LAYOUT_AUTO));
    for (int i = 0; i < 2 * (16 + 1024); ++i) {
        const bool in_the_shared_block = index_of(spawn_int(world, types[i % 2], i)) < 256;
        CHECK(in_the_shared_block == (i < 2 * 16));
    }
    CHECK(count_runs(world, types[0]) == 16 + 4 && count_runs(world, types[1]) == 16 + 4);
    OK(tsr_world_free(world));
}

/* Fills block 1 with one kind and leaves `kept` of it. Gives the block that a second kind gets. */
static uint32_t block_of_the_next_kind(size_t kept) {
    tsr_world* world = new_world();
    const tsr_type first = register_type(world, int_type(TSR_LAYOUT_AUTO));
    const tsr_type second = register_type(world, int_type(TSR_LAYOUT_AUTO));
    for (int i = 0; i < 16 + 256; ++i) {
        many[i] = spawn_int(world, first, i);
    }
    OK(tsr_world_destroy_many(world, many + 16, 256 - kept, NULL));
    tsr_entity last = TSR_NULL_ENTITY;
    for (int i = 0; i <= 16; ++i) {
        last = spawn_int(world, second, i);
    }
    CHECK(component_count(world, first) == 16 + kept);
    OK(tsr_world_free(world));
    return index_of(last) / 256;
}

TEST(a_block_is_adopted_once_it_falls_to_a_quarter) {
    CHECK(block_of_the_next_kind(65) == 2);
    CHECK(block_of_the_next_kind(64) == 1);
    CHECK(block_of_the_next_kind(0) == 1);
}

TEST(a_spawn_of_many_types_is_destroyed_whole) {
    tsr_world* world = new_world();
    tsr_type types[TSR_MAX_SPAWN_TYPES];
    void* values[TSR_MAX_SPAWN_TYPES];
    for (size_t i = 0; i < TSR_MAX_SPAWN_TYPES; ++i) {
        types[i] = register_type(world, int_type((uint32_t)i % TSR_LAYOUT_PACKED));
    }
    for (size_t count = 15; count <= TSR_MAX_SPAWN_TYPES; ++count) {
        tsr_entity entity = TSR_NULL_ENTITY;
        size_t listed = 0;
        OK(tsr_world_spawn_unset(world, types, values, count, &entity));
        OK(tsr_world_component_types(world, entity, NULL, 0, &listed));
        OK(tsr_world_destroy(world, entity));
        CHECK(listed == count && component_count(world, types[0]) == 0);
    }
    OK(tsr_world_free(world));
}

TEST(one_entity_can_have_a_parent_and_every_type_that_a_world_holds) {
    tsr_world* world = new_world();
    const tsr_entity parent = create(world), entity = create(world);
    const tsr_type_desc tag = plain_type(0, 1, TSR_LAYOUT_AUTO);
    tsr_type type = TSR_NO_TYPE;
    for (int i = 0; i < 65535; ++i) {
        register_type(world, tag);
    }
    CHECK(tsr_world_register_type(world, &tag, &type, NULL) == TSR_ERR_LIMIT);
    OK(tsr_world_set_parent(world, entity, parent, TSR_NULL_ENTITY));
    for (type = 1; type <= 65535; ++type) {
        OK(tsr_world_add(world, entity, type, NULL, NULL));
    }
    OK(tsr_world_shrink(world));
    OK(tsr_world_destroy(world, parent));
    CHECK(component_count(world, 1) == 0 && component_count(world, 65535) == 0);
    OK(tsr_world_free(world));
}
