/* Systems, child types, commands and parallel sections, from C. */
// test-flags: -pthread
#include <stdlib.h>
#include <string.h>

#include <tessera.h>

#include "check.h"

#define OK(call) CHECK((call) == TSR_OK)

typedef struct {
    int hits;
} Base;

typedef struct {
    double padding;
    Base base;
} Middle;

typedef struct {
    char padding[24];
    Middle middle;
} Leaf;

static tsr_world* world;
static tsr_type base, middle, leaf;
static int releases, liveCopies;

static tsr_type addType(const char* name, size_t size, size_t alignment) {
    tsr_type_desc desc = {
        .struct_size = sizeof desc, .size = size, .alignment = alignment, .name = name};
    tsr_type type;
    OK(tsr_world_register_type(world, &desc, &type, NULL));
    return type;
}

static void setUp(void) {
    OK(tsr_world_new(NULL, &world));
    base = addType("Base", sizeof(Base), sizeof(int));
    middle = addType("Middle", sizeof(Middle), sizeof(double));
    leaf = addType("Leaf", sizeof(Leaf), sizeof(double));
    OK(tsr_world_register_child_type(world, base, middle, offsetof(Middle, base), NULL));
    OK(tsr_world_register_child_type(world, middle, leaf, offsetof(Leaf, middle), NULL));
}

static tsr_entity spawn(tsr_type type) {
    static const Leaf zeros;
    const void* value = &zeros;
    tsr_entity entity;
    OK(tsr_world_spawn(world, &type, &value, 1, &entity));
    return entity;
}

static int hitsOf(tsr_entity entity) {
    void* value;
    OK(tsr_world_get_as(world, entity, base, &value));
    return ((Base*)value)->hits;
}

static size_t entityCount(void) {
    size_t count;
    OK(tsr_world_entity_count(world, &count));
    return count;
}

static void release(void* user) {
    (void)user;
    ++releases;
}

static tsr_status addSystem(const char* name, tsr_type type, uint32_t flags, uint32_t phase,
                            tsr_pass_fn run, void* user) {
    const tsr_term term = {type, 0};
    const tsr_system_desc desc = {.struct_size = sizeof desc,
                                  .name = name,
                                  .flags = flags,
                                  .phase = phase,
                                  .terms = &term,
                                  .term_count = 1,
                                  .run = run,
                                  .release = release,
                                  .user_data = user};
    return tsr_world_add_system(world, &desc, NULL);
}

static tsr_status hitBase(const tsr_pass* pass, void* user) {
    tsr_visit visit;
    (void)user;
    OK(tsr_visit_begin(&visit, pass, 0));
    while (tsr_visit_next(&visit) == TSR_OK) {
        ((Base*)visit.values[0])->hits += 1;
    }
    return TSR_OK;
}

static tsr_status hitMiddle(const tsr_pass* pass, void* user) {
    tsr_visit visit;
    (void)user;
    OK(tsr_visit_begin(&visit, pass, 0));
    while (tsr_visit_next(&visit) == TSR_OK) {
        ((Middle*)visit.values[0])->base.hits += 10;
    }
    return TSR_OK;
}

TEST(a_default_system_leaves_out_children_that_have_a_nearer_one) {
    setUp();
    const tsr_entity b = spawn(base), m = spawn(middle), l = spawn(leaf);
    OK(addSystem(NULL, base, 0, TSR_PHASE_UPDATE, hitBase, NULL));
    OK(tsr_world_update(world, 1, NULL));
    CHECK(hitsOf(b) == 1 && hitsOf(m) == 1 && hitsOf(l) == 1);
    OK(addSystem(NULL, middle, 0, TSR_PHASE_UPDATE, hitMiddle, NULL));
    OK(addSystem(NULL, middle, 0, TSR_PHASE_UPDATE, hitMiddle, NULL));
    OK(tsr_world_update(world, 1, NULL));
    CHECK(hitsOf(b) == 2 && hitsOf(m) == 11 && hitsOf(l) == 11);
    OK(tsr_world_remove_system(world, "Middle::Update"));
    OK(tsr_world_update(world, 1, NULL));
    CHECK(hitsOf(b) == 3 && hitsOf(m) == 12 && hitsOf(l) == 12);
    OK(tsr_world_free(world));
    CHECK(releases == 3);
}

TEST(every_combination_of_child_types_is_visited) {
    static const Leaf zeros;
    setUp();
    const tsr_type other = addType("Other", 4, 4), otherChild = addType("OtherChild", 8, 4);
    const tsr_type firsts[] = {base, middle, leaf}, seconds[] = {other, otherChild};
    const tsr_term terms[] = {{base, 0}, {other, TSR_TERM_NO_VALUE}};
    tsr_entity entities[6];
    tsr_pass pass;
    OK(tsr_world_register_child_type(world, other, otherChild, 4, NULL));
    for (int at = 0; at < 6; ++at) {
        entities[at] = spawn(firsts[at % 3]);
        OK(tsr_world_add(world, entities[at], seconds[at / 3], &zeros, NULL));
    }
    const tsr_entity lone = spawn(leaf);
    OK(tsr_world_pass(world, terms, 2, &pass));
    OK(hitBase(&pass, NULL));
    for (int at = 0; at < 6; ++at) {
        CHECK(hitsOf(entities[at]) == 1);
    }
    CHECK(pass.has_children && hitsOf(lone) == 0);
    OK(tsr_world_free(world));
}

TEST(a_child_type_must_hold_its_base) {
    tsr_error error;
    tsr_visit visit;
    tsr_pass pass;
    tsr_term terms[TSR_MAX_TERMS];
    setUp();
    CHECK(tsr_world_register_child_type(world, leaf, base, 0, &error) == TSR_ERR_CYCLE);
    CHECK_CONTAINS(error.message, "\"Base\" as a child of \"Leaf\"");
    CHECK(tsr_world_register_child_type(world, base, base, 0, NULL) == TSR_ERR_CYCLE);
    CHECK(tsr_world_register_child_type(world, base, middle, 0, NULL) == TSR_ERR_CONFLICT);
    CHECK(tsr_world_register_child_type(world, base, middle, 1, NULL) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(tsr_world_register_child_type(world, base, middle, SIZE_MAX, NULL) ==
          TSR_ERR_INVALID_ARGUMENT);
    CHECK(tsr_world_register_child_type(world, base, 999, 0, NULL) == TSR_ERR_UNKNOWN_TYPE);
    const tsr_type byte = addType(NULL, 1, 1), tag = addType(NULL, 0, 1);
    CHECK(tsr_world_register_child_type(world, byte, tag, 0, NULL) == TSR_ERR_INVALID_ARGUMENT);
    OK(tsr_world_register_child_type(world, tag, byte, 0, NULL));
    tsr_type last = addType(NULL, 4, 4);
    for (int ancestors = 1; ancestors <= 65; ++ancestors) {
        const tsr_type next = addType(NULL, 4, 4);
        CHECK(tsr_world_register_child_type(world, last, next, 0, NULL) ==
              (ancestors <= 64 ? TSR_OK : TSR_ERR_LIMIT));
        last = next;
    }
    spawn(leaf);
    for (int at = 0; at < TSR_MAX_TERMS; ++at) {
        terms[at] = (tsr_term){base, 0};
    }
    OK(tsr_world_pass(world, terms, TSR_MAX_TERMS, &pass));
    CHECK(tsr_visit_begin(&visit, &pass, 0) == TSR_ERR_LIMIT && tsr_visit_next(&visit) != TSR_OK);
    OK(tsr_world_free(world));
}

static tsr_status cull(const tsr_pass* pass, void* status) {
    tsr_visit visit;
    OK(tsr_visit_begin(&visit, pass, 0));
    while (tsr_visit_next(&visit) == TSR_OK) {
        CHECK(tsr_world_destroy(pass->world, visit.entity) == TSR_ERR_BUSY);
        OK(tsr_commands_destroy(pass->commands, visit.entity));
    }
    CHECK(tsr_world_end_parallel(pass->world, 1, true, NULL) == TSR_ERR_STALE);
    CHECK(tsr_world_free(pass->world) == TSR_ERR_BUSY);
    CHECK(tsr_commands_free(pass->commands) == TSR_ERR_INVALID_ARGUMENT);
    return pass->slice == 1 ? *(tsr_status*)status : TSR_OK;
}

TEST(a_parallel_systems_commands_are_applied_unless_a_slice_fails) {
    tsr_status status = TSR_ERR_IO;
    tsr_error error;
    setUp();
    for (int at = 0; at < 1000; ++at) {
        spawn(at % 2 == 0 ? base : leaf);
    }
    OK(addSystem("cull", base, TSR_SYSTEM_PARALLEL, 0, cull, &status));
    CHECK(tsr_world_update(world, 1, &error) == TSR_ERR_CALLBACK && entityCount() == 1000);
    CHECK_STR_EQ(error.message, "system \"cull\" failed");
    status = TSR_OK;
    OK(tsr_world_update(world, 1, &error));
    CHECK(entityCount() == 0);
    OK(tsr_world_free(world));
}

static tsr_status leaveOpen(const tsr_pass* pass, void* section) {
    OK(tsr_commands_spawn(pass->commands, NULL, NULL, 0, NULL));
    OK(tsr_world_remove_system(pass->world, pass->system));
    return tsr_world_begin_parallel(pass->world, 2, section);
}

TEST(a_section_left_open_by_a_system_ends_the_update_and_can_be_closed) {
    tsr_section section = 0;
    tsr_error error;
    setUp();
    const tsr_entity entity = spawn(base);
    OK(addSystem("careless", base, 0, 0, leaveOpen, &section));
    OK(addSystem("hit", base, 0, 0, hitBase, NULL));
    CHECK(tsr_world_update(world, 1, &error) == TSR_ERR_BUSY && hitsOf(entity) == 0);
    CHECK_CONTAINS(error.message, "parallel section open");
    CHECK(tsr_world_end_parallel(world, section + 1, true, NULL) == TSR_ERR_STALE && releases == 0);
    OK(tsr_world_end_parallel(world, section, true, NULL));
    CHECK(tsr_world_end_parallel(world, section, true, NULL) == TSR_ERR_STALE && releases == 1);
    OK(tsr_world_update(world, 1, NULL));
    CHECK(hitsOf(entity) == 1 && entityCount() == 1);
    OK(tsr_world_free(world));
}

static tsr_status copyCounted(void* to, const void* from, size_t count, void* copiesLeft) {
    if ((*(int*)copiesLeft)-- == 0) {
        return TSR_ERR_CALLBACK;
    }
    memcpy(to, from, count * sizeof(int));
    liveCopies += (int)count;
    return TSR_OK;
}

static void destroyCounted(void* values, size_t count, void* user) {
    (void)values;
    (void)user;
    liveCopies -= (int)count;
}

TEST(a_type_that_cannot_move_is_copied_out_of_the_buffer) {
    int copiesLeft = 3;
    const int value = 7;
    const void* values[] = {&value, &value};
    const tsr_type_desc desc = {.struct_size = sizeof desc,
                                .size = sizeof(int),
                                .alignment = sizeof(int),
                                .copy = copyCounted,
                                .destroy = destroyCounted,
                                .user_data = &copiesLeft};
    tsr_type types[2];
    tsr_commands* commands;
    tsr_command_report report;
    setUp();
    OK(tsr_world_register_type(world, &desc, &types[0], NULL));
    OK(tsr_world_register_type(world, &desc, &types[1], NULL));
    OK(tsr_commands_new(world, &commands));
    OK(tsr_commands_spawn(commands, types, values, 2, NULL));
    CHECK(tsr_world_apply(world, commands, &report) == TSR_ERR_CALLBACK && report.skipped == 1);
    CHECK(liveCopies == 0 && entityCount() == 0);
    OK(tsr_commands_spawn(commands, types, values, 2, NULL));
    OK(tsr_world_apply(world, commands, &report));
    CHECK(liveCopies == 2 && report.applied == 1);
    OK(tsr_commands_add(commands, spawn(base), types[0], &value));
    OK(tsr_commands_free(commands));
    CHECK(liveCopies == 2);
    OK(tsr_world_free(world));
    CHECK(liveCopies == 0);
}

#define NULL_REFUSED(call) CHECK((call) == TSR_ERR_NULL_POINTER)

TEST(null_pointers_get_a_status) {
    tsr_system_desc system = {.struct_size = sizeof system, .name = "no run"};
    const tsr_executor_desc executor = {.struct_size = sizeof executor};
    const tsr_command_type_desc declared = {.struct_size = sizeof declared};
    tsr_commands* commands;
    tsr_cursor cursor;
    tsr_visit visit;
    tsr_pass pass;
    tsr_type type;
    size_t count;
    void* value;
    setUp();
    OK(tsr_commands_new(world, &commands));
    for (int real = 0; real < 2; ++real) {
        tsr_world* given = real ? world : NULL;
        tsr_commands* buffer = real ? commands : NULL;
        NULL_REFUSED(tsr_world_add_system(given, NULL, NULL));
        NULL_REFUSED(tsr_world_add_system(given, &system, NULL));
        NULL_REFUSED(tsr_world_remove_system(given, NULL));
        NULL_REFUSED(tsr_world_pause_system(given, NULL, true));
        NULL_REFUSED(tsr_world_find_system(given, "name", NULL));
        NULL_REFUSED(tsr_world_system_count(given, NULL));
        NULL_REFUSED(tsr_world_system_at(given, 0, NULL));
        NULL_REFUSED(tsr_world_is_updating(given, NULL));
        NULL_REFUSED(tsr_world_get_as(given, 0, base, NULL));
        NULL_REFUSED(tsr_world_cast(given, 0, NULL, base, leaf, &value));
        NULL_REFUSED(tsr_world_pass(given, NULL, 0, NULL));
        NULL_REFUSED(tsr_world_pass(given, NULL, 1, &pass));
        NULL_REFUSED(tsr_pass_begin(&cursor, real ? &pass : NULL, 0));
        NULL_REFUSED(tsr_visit_begin(&visit, real ? &pass : NULL, 0));
        NULL_REFUSED(tsr_visit_next(real ? &visit : NULL));
        NULL_REFUSED(tsr_pass_run_parallel(real ? &pass : NULL, hitBase, NULL, NULL));
        NULL_REFUSED(tsr_world_set_executor(given, &executor));
        NULL_REFUSED(tsr_world_begin_parallel(given, 1, NULL));
        NULL_REFUSED(tsr_world_slice(given, 1, 0, NULL, 0, NULL));
        NULL_REFUSED(tsr_world_apply(given, NULL, NULL));
        NULL_REFUSED(tsr_world_command_totals(given, NULL));
        NULL_REFUSED(tsr_commands_new(given, NULL));
        NULL_REFUSED(tsr_commands_count(buffer, NULL));
        NULL_REFUSED(tsr_commands_declare_type(buffer, &declared, &type));
        NULL_REFUSED(tsr_commands_spawn(buffer, NULL, NULL, 1, NULL));
        NULL_REFUSED(tsr_commands_add(buffer, 0, base, NULL));
    }
    NULL_REFUSED(tsr_world_update(NULL, 1, NULL));
    NULL_REFUSED(tsr_world_set_profiling(NULL, true));
    NULL_REFUSED(tsr_world_set_thread_count(NULL, 1));
    NULL_REFUSED(tsr_world_end_parallel(NULL, 1, true, NULL));
    NULL_REFUSED(tsr_world_register_child_type(NULL, base, leaf, 0, NULL));
    NULL_REFUSED(tsr_visit_begin(NULL, &pass, 0));
    NULL_REFUSED(tsr_commands_remove(NULL, 0, base));
    NULL_REFUSED(tsr_commands_set_enabled(NULL, 0, base, true));
    NULL_REFUSED(tsr_commands_destroy(NULL, 0));
    NULL_REFUSED(tsr_commands_set_parent(NULL, 0, 0));
    NULL_REFUSED(tsr_commands_clear(NULL));
    NULL_REFUSED(tsr_commands_free(NULL));
    OK(tsr_commands_count(commands, &count));
    CHECK(count == 0);
    OK(tsr_world_free(world));
    CHECK(tsr_commands_destroy(commands, 0) == TSR_ERR_STALE);
    OK(tsr_commands_free(commands));
}

TEST(bad_arguments_get_a_status) {
    tsr_system_info info = {.struct_size = sizeof info};
    tsr_commands* commands;
    tsr_section section;
    setUp();
    CHECK(addSystem("flag", base, 64, 0, hitBase, NULL) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(addSystem("phase", base, 0, 6, hitBase, NULL) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(addSystem(NULL, base, 0, 0, hitBase, NULL) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(addSystem("type", 999, 0, 0, hitBase, NULL) == TSR_ERR_UNKNOWN_TYPE);
    CHECK(tsr_world_system_at(world, 0, &info) == TSR_ERR_OUT_OF_RANGE && releases == 0);
    CHECK(tsr_world_begin_parallel(world, 0, &section) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(tsr_world_begin_parallel(world, SIZE_MAX, &section) == TSR_ERR_LIMIT);
    OK(tsr_commands_new(world, &commands));
    CHECK(tsr_commands_remove(commands, 0, 999) == TSR_ERR_UNKNOWN_TYPE);
    CHECK(tsr_commands_remove(commands, 0, UINT32_MAX) == TSR_ERR_UNKNOWN_TYPE);
    CHECK(tsr_commands_spawn(commands, &base, NULL, SIZE_MAX, NULL) == TSR_ERR_LIMIT);
    OK(tsr_commands_free(commands));
    OK(tsr_world_free(world));
}
