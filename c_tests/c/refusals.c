/* A call that is refused for want of memory gives back what it took. */
#include "counted.h"

enum {
    MANY = 100000,
    /* What a call may take before it is refused. */
    ALLOWANCE = 256 << 10,
    /* What it may keep, as spare room in tables. */
    SPARE = 16 << 10
};

static Counter counter;
static size_t held_before;

static void restrict_to(size_t allowance) {
    held_before = counter.held;
    counter.limit = counter.held + allowance;
}

static void check_given_back(tsr_status status) {
    CHECK(status == TSR_ERR_OUT_OF_MEMORY);
    CHECK(counter.held <= held_before + SPARE);
    counter.limit = 0;
}

static void finish(tsr_world* world) {
    validate_and_free(world);
    CHECK(counter.held == 0);
}

static tsr_world* filled_world(uint32_t storage, int count, tsr_type* type) {
    tsr_world* world = counted_world(&counter);
    *type = saved_type(world, stored_type(storage, 64, "value"));
    for (int i = 0; i < count; ++i) {
        spawn_one(world, *type, zeros);
    }
    return world;
}

TEST(reserve_entities_and_create_many) {
    enum { TOO_MANY = 1000000 };
    tsr_entity* entities = malloc(TOO_MANY * sizeof *entities);
    CHECK(entities != NULL);
    EACH_STORAGE(storage) {
        for (size_t allowance = 64 << 10; allowance <= 2 << 20; allowance *= 2) {
            tsr_type type = TSR_NO_TYPE;
            tsr_world* world = filled_world(storage, 300, &type);
            const uint64_t checksum = checksum_of(world);
            restrict_to(allowance);
            check_given_back(tsr_world_reserve_entities(world, TOO_MANY));
            restrict_to(allowance);
            check_given_back(tsr_world_create_many(world, entities, TOO_MANY));
            CHECK(checksum_of(world) == checksum);
            finish(world);
        }
    }
    free(entities);
}

TEST(a_registrys_reserve) {
    const tsr_container_options options = {sizeof options, counted_memory(&counter)};
    const tsr_type_desc desc = plain_type(64, 4, TSR_LAYOUT_AUTO);
    tsr_registry* registry = NULL;
    size_t ticket = 0;
    OK(tsr_registry_new(&desc, &options, &registry, NULL));
    OK(tsr_registry_store(registry, zeros, &ticket));
    restrict_to(ALLOWANCE);
    check_given_back(tsr_registry_reserve(registry, MANY));
    OK(tsr_registry_store(registry, zeros, &ticket));
    CHECK(ticket == 1);
    OK(tsr_registry_free(registry));
    CHECK(counter.held == 0);
}

TEST(a_managers_reserve) {
    const tsr_container_options options = {sizeof options, counted_memory(&counter)};
    const tsr_type_desc descs[] = {int_type(TSR_LAYOUT_AUTO), plain_type(64, 4, TSR_LAYOUT_AUTO)};
    tsr_manager* manager = NULL;
    size_t id = 0;
    OK(tsr_manager_new(descs, 2, &options, &manager, NULL));
    OK(tsr_manager_create(manager, &id));
    restrict_to(ALLOWANCE);
    check_given_back(tsr_manager_reserve(manager, 1000000));
    OK(tsr_manager_create(manager, &id));
    CHECK(id == 1);
    OK(tsr_manager_free(manager));
    CHECK(counter.held == 0);
}

TEST(a_huge_value) {
    enum { SIZE = 1 << 20 };
    void* huge = calloc(1, SIZE);
    CHECK(huge != NULL);
    EACH_LAYOUT(layout) {
        tsr_type small = TSR_NO_TYPE;
        tsr_world* world = filled_world(layout, 10, &small);
        const tsr_type type = register_type(world, plain_type(SIZE, 4, layout));
        const tsr_type both[] = {small, type};
        const void* const values[] = {zeros, huge};
        tsr_entity entity = create(world);
        const uint64_t checksum = checksum_of(world);
        restrict_to(ALLOWANCE);
        check_given_back(tsr_world_add(world, entity, type, huge, NULL));
        restrict_to(ALLOWANCE);
        void* value = NULL;
        check_given_back(tsr_world_singleton_add(world, type, huge, &value));
        CHECK(checksum_of(world) == checksum);
        restrict_to(ALLOWANCE);
        check_given_back(tsr_world_spawn(world, both, values, 2, &entity));
        CHECK(entity_count(world) == 11 && component_count(world, small) == 10);
        finish(world);
    }
    free(huge);
}

TEST(a_spawn_that_had_room_for_a_larger_packed_array) {
    enum { SIZE = 1 << 20 };
    void* huge = calloc(1, SIZE);
    CHECK(huge != NULL);
    EACH_LAYOUT(layout) {
        tsr_type full = TSR_NO_TYPE;
        tsr_world* world = filled_world(TSR_LAYOUT_PACKED, 1024, &full);
        const tsr_type large = register_type(world, plain_type(SIZE, 4, layout));
        const tsr_type types[] = {full, large, full};
        const void* const values[] = {zeros, huge, zeros};
        for (size_t first = 0; first < 2; ++first) {
            tsr_entity entity = 0;
            restrict_to(ALLOWANCE);
            check_given_back(tsr_world_spawn(world, types + first, values + first, 2, &entity));
        }
        finish(world);
    }
    free(huge);
}

TEST(a_spawn_of_one_packed_type_twice) {
    tsr_type full = TSR_NO_TYPE;
    tsr_world* world = filled_world(TSR_LAYOUT_PACKED, 1024, &full);
    const tsr_type types[] = {full, full};
    const void* const values[] = {zeros, zeros};
    const size_t before = counter.held;
    tsr_entity entity = 0;
    CHECK(tsr_world_spawn(world, types, values, 2, &entity) == TSR_ERR_ALREADY_PRESENT);
    CHECK(counter.held <= before + SPARE);
    finish(world);
}

TEST(a_commit_to_a_full_packed_array_whose_entity_has_gone) {
    tsr_type full = TSR_NO_TYPE;
    tsr_world* world = filled_world(TSR_LAYOUT_PACKED, 1024, &full);
    const tsr_entity entity = create(world);
    const size_t before = counter.held;
    void* slot = NULL;
    OK(tsr_world_reserve(world, entity, full, &slot));
    memcpy(slot, zeros, 64);
    OK(tsr_world_destroy(world, entity));
    CHECK(tsr_world_commit(world, entity, full, NULL) == TSR_ERR_STALE);
    CHECK(counter.held <= before + SPARE);
    finish(world);
}

static tsr_status count_copy(void* to, const void* from, size_t count, void* copies) {
    memcpy(to, from, count * sizeof(int));
    *(size_t*)copies += count;
    return TSR_OK;
}

TEST(a_clone_is_refused_before_its_first_copy) {
    enum { BLOCK = 256 };
    size_t copies = 0;
    tsr_world* world = counted_world(&counter);
    tsr_type_desc desc = int_type(TSR_LAYOUT_INDEXED);
    desc.copy = count_copy;
    desc.user_data = &copies;
    const tsr_type first = register_type(world, desc);
    const tsr_type second = register_type(world, int_type(TSR_LAYOUT_INDEXED));
    /* With pages in every block, only the table of disabled bits has to grow. */
    tsr_entity* entities = create_many(world, MANY);
    for (size_t i = 0; i < MANY; i += BLOCK) {
        OK(tsr_world_add(world, entities[i], first, zeros, NULL));
        OK(tsr_world_add(world, entities[i], second, zeros, NULL));
    }
    OK(tsr_world_set_enabled(world, entities[0], second, false));
    restrict_to(1024);
    tsr_status status = TSR_OK;
    for (size_t i = 1; i < MANY && status == TSR_OK; i += BLOCK) {
        copies = 0;
        status = tsr_world_clone(world, entities[0], entities[i], NULL);
    }
    check_given_back(status);
    CHECK(copies == 0);
    free(entities);
    finish(world);
}

TEST(a_snapshot_and_a_restore) {
    EACH_STORAGE(storage) {
        tsr_type type = TSR_NO_TYPE;
        tsr_world* world = filled_world(storage, MANY, &type);
        tsr_snapshot* snapshot = snapshot_of(world);
        size_t needed = 0;
        OK(tsr_snapshot_memory_use(snapshot, &needed));
        const uint64_t then = checksum_of(world);
        spawn_one(world, type, zeros);
        const uint64_t now = checksum_of(world);
        for (size_t quarters = 1; quarters < 4; ++quarters) {
            restrict_to(needed * quarters / 4);
            check_given_back(tsr_world_snapshot(world, snapshot, NULL));
            restrict_to(needed * quarters / 4);
            check_given_back(tsr_world_restore(world, snapshot, NULL));
        }
        CHECK(checksum_of(world) == now);
        OK(tsr_world_restore(world, snapshot, NULL));
        CHECK(checksum_of(world) == then);
        OK(tsr_snapshot_free(snapshot));
        finish(world);
    }
}

/* Allows more and more, so that the call is refused at each of its stages, until it succeeds. */
static void load_with_rising_allowance(uint32_t flags) {
    EACH_STORAGE(storage) {
        tsr_type type = TSR_NO_TYPE;
        tsr_world* world = filled_world(storage, 20000, &type);
        const Save save = save_of(world);
        finish(world);
        world = filled_world(storage, 10, &type);
        const uint64_t checksum = checksum_of(world);
        int refusals = 0;
        for (size_t allowance = 32 << 10;; allowance += allowance / 4, ++refusals) {
            restrict_to(allowance);
            const tsr_status status = load_save(world, save, flags);
            if (status == TSR_OK) {
                break;
            }
            check_given_back(status);
            CHECK(checksum_of(world) == checksum);
        }
        counter.limit = 0;
        CHECK(refusals > 3 && entity_count(world) == (flags == 0 ? 20000 : 20010));
        free(save.bytes);
        finish(world);
    }
}

TEST(a_load) {
    load_with_rising_allowance(0);
}

TEST(a_merge) {
    load_with_rising_allowance(TSR_LOAD_MERGE);
}

TEST(recording_a_command) {
    enum { SIZE = 200 << 10 };
    void* huge = calloc(1, SIZE);
    CHECK(huge != NULL);
    EACH_LAYOUT(layout) {
        tsr_world* world = counted_world(&counter);
        const tsr_type types[] = {register_type(world, plain_type(SIZE, 4, layout)),
                                  register_type(world, plain_type(SIZE, 4, layout))};
        const void* const values[] = {huge, huge};
        const tsr_entity entity = create(world);
        tsr_commands* commands = NULL;
        size_t count = 1;
        OK(tsr_commands_new(world, &commands));
        restrict_to(SIZE / 2);
        check_given_back(tsr_commands_add(commands, entity, types[0], huge));
        /* There is room for the first value alone. */
        restrict_to(ALLOWANCE);
        check_given_back(tsr_commands_spawn(commands, types, values, 2, NULL));
        OK(tsr_commands_count(commands, &count));
        CHECK(count == 0);
        OK(tsr_commands_free(commands));
        finish(world);
    }
    free(huge);
}

TEST(a_query) {
    EACH_STORAGE(storage) {
        tsr_world* world = counted_world(&counter);
        const tsr_term term = {register_type(world, stored_type(storage, 4, NULL)), 0};
        tsr_entity* entities = create_many(world, MANY);
        for (size_t i = 0; i < MANY; i += 20) {
            OK(tsr_world_add(world, entities[i], term.type_id, zeros, NULL));
        }
        tsr_query* query = NULL;
        restrict_to(1);
        check_given_back(tsr_query_new(world, &term, 1, &query));
        CHECK(counter.held == held_before);

        /* Without room to keep its matches, a query still finds them. */
        OK(tsr_query_new(world, &term, 1, &query));
        restrict_to(SPARE / 4);
        for (int i = 0; i < 4; ++i) {
            size_t count = 0;
            OK(tsr_query_refresh(query));
            OK(tsr_query_count(query, &count));
            CHECK(count == MANY / 20);
        }
        counter.limit = 0;
        OK(tsr_query_free(query));
        free(entities);
        finish(world);
    }
}
