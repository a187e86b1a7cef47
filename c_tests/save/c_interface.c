/* Saves and snapshots from C. */
#include <stdlib.h>
#include <string.h>

#include <tessera.h>

#include "check.h"

#define OK(call) CHECK((call) == TSR_OK)

typedef struct {
    int32_t x, y;
} Point;

typedef struct {
    char* name;
    tsr_entity friends[2];
    Point home;
} Person;

static int names_alive = 0;

static tsr_status construct_person(void* value, void* user) {
    (void)user;
    memset(value, 0, sizeof(Person));
    return TSR_OK;
}

static void free_name(char** name) {
    names_alive -= *name != NULL;
    free(*name);
}

static void destroy_people(void* values, size_t count, void* user) {
    (void)user;
    for (size_t at = 0; at < count; ++at) {
        free_name(&((Person*)values)[at].name);
    }
}

static void move_people(void* to, void* from, size_t count, void* user) {
    (void)user;
    memcpy(to, from, count * sizeof(Person));
}

static const char* get_name(const void* string, size_t* length, void* user) {
    const char* name = *(char* const*)string;
    (void)user;
    *length = name != NULL ? strlen(name) : 0;
    return name;
}

static tsr_status set_name(void* string, const char* bytes, size_t length, void* user) {
    char* name = calloc(length + 1, 1);
    (void)user;
    if (name == NULL) {
        return TSR_ERR_OUT_OF_MEMORY;
    }
    ++names_alive;
    free_name(string);
    *(char**)string = memcpy(name, bytes, length);
    return TSR_OK;
}

static const tsr_field point_fields[] = {
    {.name = "x", .kind = TSR_FIELD_INT32, .offset = offsetof(Point, x)},
    {.name = "y", .kind = TSR_FIELD_INT32, .offset = offsetof(Point, y)},
};

static const tsr_field person_fields[] = {
    {.name = "name",
     .kind = TSR_FIELD_STRING,
     .offset = offsetof(Person, name),
     .size = sizeof(char*),
     .get_string = get_name,
     .set_string = set_name},
    {.name = "friends", .kind = TSR_FIELD_ENTITY, .offset = offsetof(Person, friends), .count = 2},
    {.name = "home",
     .kind = TSR_FIELD_STRUCT,
     .offset = offsetof(Person, home),
     .size = sizeof(Point),
     .fields = point_fields,
     .field_count = 2},
};

typedef struct {
    tsr_world* world;
    tsr_type point, person;
} Game;

static Game new_game(void) {
    const tsr_type_desc point = {
        .struct_size = sizeof point, .size = sizeof(Point), .alignment = 4, .name = "Point"};
    const tsr_type_desc person = {.struct_size = sizeof person,
                                  .size = sizeof(Person),
                                  .alignment = 8,
                                  .name = "Person",
                                  .destroy = destroy_people};
    const tsr_save_desc saving = {.struct_size = sizeof saving,
                                  .fields = person_fields,
                                  .field_count = 3,
                                  .construct = construct_person,
                                  .relocate = move_people};
    Game game;
    OK(tsr_world_new(NULL, &game.world));
    OK(tsr_world_register_type(game.world, &point, &game.point, NULL));
    OK(tsr_world_register_type(game.world, &person, &game.person, NULL));
    OK(tsr_world_describe_saves(game.world, game.person, &saving, NULL));
    return game;
}

static tsr_entity add_point(Game game, int32_t x) {
    const Point point = {x, -x};
    tsr_entity entity;
    OK(tsr_world_create(game.world, &entity));
    OK(tsr_world_add(game.world, entity, game.point, &point, NULL));
    return entity;
}

static void* get(Game game, tsr_entity entity, tsr_type type) {
    void* value;
    OK(tsr_world_get(game.world, entity, type, &value));
    return value;
}

static tsr_status remember(tsr_entity saved, tsr_entity created, void* made) {
    ((tsr_entity*)made)[(uint32_t)saved] = created;
    return TSR_OK;
}

TEST(a_world_goes_through_a_file_and_is_merged_from_memory) {
    const Game from = new_game();
    const tsr_entity entity = add_point(from, 3);
    void* slot;
    OK(tsr_world_reserve(from.world, entity, from.person, &slot));
    *(Person*)slot = (Person){NULL, {entity, entity + 9}, {5, 6}};
    OK(set_name(&((Person*)slot)->name, "Ada", 3, NULL));
    OK(tsr_world_commit(from.world, entity, from.person, NULL));

    FILE* file = tmpfile();
    const Game to = new_game();
    OK(tsr_world_save_file(from.world, file, NULL));
    CHECK(fseek(file, 0, SEEK_SET) == 0);
    OK(tsr_world_load_file(to.world, file, NULL, NULL));
    const Person* person = get(to, entity, to.person);
    CHECK_STR_EQ(person->name, "Ada");
    CHECK(person->home.y == 6 && person->friends[1] == entity + 9);
    CHECK(((Point*)get(to, entity, to.point))->y == -3);

    size_t size;
    char buffer[1000];
    tsr_error error;
    CHECK(tsr_world_save_memory(from.world, NULL, 0, &size, &error) == TSR_ERR_OUT_OF_RANGE);
    CHECK(size == (size_t)ftell(file) && fclose(file) == 0);
    CHECK(tsr_world_save_memory(from.world, buffer, size - 1, &size, NULL) == TSR_ERR_OUT_OF_RANGE);
    OK(tsr_world_save_memory(from.world, buffer, size, &size, NULL));
    tsr_entity made = TSR_NULL_ENTITY;
    const tsr_load_options merging = {.struct_size = sizeof merging,
                                      .flags = TSR_LOAD_MERGE,
                                      .on_merged = remember,
                                      .user_data = &made};
    OK(tsr_world_load_memory(to.world, buffer, size, &merging, NULL));
    person = get(to, made, to.person);
    CHECK(made != entity && person->friends[0] == made && person->friends[1] == TSR_NULL_ENTITY);
    CHECK(names_alive == 3);
    OK(tsr_world_free(from.world));
    OK(tsr_world_free(to.world));
    CHECK(names_alive == 0);
}

TEST(an_entity_with_more_types_than_a_spawn_takes_is_merged) {
    const Game game = new_game();
    const tsr_entity entity = add_point(game, 1);
    tsr_type type = TSR_NO_TYPE;
    for (int32_t at = 0; at < 300; ++at) {
        char name[16];
        CHECK(snprintf(name, sizeof name, "%d", (int)at) > 0);
        const tsr_type_desc desc = {
            .struct_size = sizeof desc, .size = 4, .alignment = 4, .name = name};
        OK(tsr_world_register_type(game.world, &desc, &type, NULL));
        OK(tsr_world_add(game.world, entity, type, &at, NULL));
    }
    static char buffer[30000];
    size_t size;
    tsr_entity made = TSR_NULL_ENTITY;
    const tsr_load_options merging = {.struct_size = sizeof merging,
                                      .flags = TSR_LOAD_MERGE,
                                      .on_merged = remember,
                                      .user_data = &made};
    OK(tsr_world_save_memory(game.world, buffer, sizeof buffer, &size, NULL));
    OK(tsr_world_load_memory(game.world, buffer, size, &merging, NULL));
    OK(tsr_world_component_types(game.world, made, NULL, 0, &size));
    CHECK(made != entity && size == 301 && *(int32_t*)get(game, made, type) == 299);
    OK(tsr_world_free(game.world));
}

typedef struct {
    char bytes[1000];
    size_t size, position;
} Tape;

static tsr_status record(const void* bytes, size_t size, void* user) {
    Tape* tape = user;
    if (size > sizeof tape->bytes - tape->size) {
        return TSR_ERR_FULL;
    }
    memcpy(tape->bytes + tape->size, bytes, size);
    tape->size += size;
    return TSR_OK;
}

static tsr_status trickle(void* bytes, size_t capacity, size_t* size, void* user) {
    Tape* tape = user;
    CHECK(capacity > 0);
    *size = tape->position < tape->size;
    memcpy(bytes, tape->bytes + tape->position, *size);
    tape->position += *size;
    return TSR_OK;
}

static tsr_status boast(void* bytes, size_t capacity, size_t* size, void* user) {
    (void)bytes, (void)user;
    *size = capacity + 1;
    return TSR_OK;
}

static tsr_status write_x(const void* value, tsr_value_writer* writer, void* user) {
    (void)user;
    return tsr_value_write(writer, value, 4);
}

/* Ignores a failure to read. */
static tsr_status read_some(void* value, tsr_value_reader* reader, void* size) {
    CHECK(tsr_value_read(reader, NULL, 1) == TSR_ERR_NULL_POINTER);
    tsr_value_read(reader, value, *(size_t*)size);
    return TSR_OK;
}

TEST(callbacks_carry_a_save_and_their_faults_are_reported) {
    const Game game = new_game();
    const tsr_entity entity = add_point(game, 7);
    size_t to_read = 4;
    const tsr_save_desc saving = {.struct_size = sizeof saving,
                                  .serialize = write_x,
                                  .deserialize = read_some,
                                  .user_data = &to_read};
    OK(tsr_world_describe_saves(game.world, game.point, &saving, NULL));
    Tape tape = {.size = 0};
    OK(tsr_world_save(game.world, record, &tape, NULL));
    OK(tsr_world_load(game.world, trickle, &tape, NULL, NULL));
    const Point* point = get(game, entity, game.point);
    CHECK(point->x == 7 && point->y == 0);

    tsr_error error;
    to_read = 8;
    CHECK(tsr_world_load_memory(game.world, tape.bytes, tape.size, NULL, &error) ==
          TSR_ERR_MISMATCH);
    CHECK_CONTAINS(error.message, "\"Point\" read more than the 4 bytes");
    CHECK(tsr_world_load(game.world, boast, NULL, NULL, NULL) == TSR_ERR_IO);
    tape.size = sizeof tape.bytes;
    CHECK(tsr_world_save(game.world, record, &tape, NULL) == TSR_ERR_IO);
    OK(tsr_world_free(game.world));
}

TEST(a_file_that_cannot_be_written_or_read_is_reported) {
    const Game game = new_game();
    FILE* file = fopen("write-only.tsr", "wb");
    CHECK(tsr_world_load_file(game.world, file, NULL, NULL) == TSR_ERR_IO);
    CHECK(fclose(file) == 0);
    file = fopen("write-only.tsr", "rb");
    CHECK(tsr_world_save_file(game.world, file, NULL) == TSR_ERR_IO);
    CHECK(fclose(file) == 0 && remove("write-only.tsr") == 0);
    OK(tsr_world_free(game.world));
}

TEST(a_snapshot_rolls_back_to_the_same_checksum) {
    const Game game = new_game();
    const tsr_entity entity = add_point(game, 1);
    uint64_t before, after;
    tsr_error error;
    CHECK(tsr_world_checksum(game.world, &before, &error) == TSR_ERR_NOT_SAVABLE);
    CHECK_CONTAINS(error.message, "\"Point\" is not transient, but may have padding");
    const tsr_save_desc saving = {.struct_size = sizeof saving, .flags = TSR_SAVE_NO_PADDING};
    OK(tsr_world_describe_saves(game.world, game.point, &saving, NULL));
    OK(tsr_world_checksum(game.world, &before, NULL));

    tsr_snapshot* snapshot;
    OK(tsr_snapshot_new(game.world, &snapshot));
    CHECK(tsr_world_restore(game.world, snapshot, NULL) == TSR_ERR_INVALID_ARGUMENT);
    OK(tsr_world_snapshot(game.world, snapshot, NULL));
    const tsr_entity next = add_point(game, 2);
    OK(tsr_world_destroy(game.world, entity));
    OK(tsr_world_restore(game.world, snapshot, NULL));
    OK(tsr_world_checksum(game.world, &after, NULL));
    CHECK(after == before && add_point(game, 2) == next);
    OK(tsr_world_free(game.world));
    OK(tsr_snapshot_free(snapshot));
}

static void check_refused(Game game, tsr_field a, tsr_status status, const char* words) {
    const tsr_field fields[] = {a, point_fields[1]};
    const tsr_save_desc saving = {.struct_size = sizeof saving, .fields = fields, .field_count = 2};
    tsr_error error;
    CHECK(tsr_world_describe_saves(game.world, game.point, &saving, &error) == status);
    CHECK_CONTAINS(error.message, words);
}

TEST(bad_fields_are_refused_by_name) {
    static const tsr_field endless = {
        .name = "s", .kind = TSR_FIELD_STRUCT, .size = 4, .fields = &endless, .field_count = 1};
    const Game game = new_game();
    const tsr_status invalid = TSR_ERR_INVALID_ARGUMENT;
    const uint32_t int32 = TSR_FIELD_INT32;
    check_refused(game, (tsr_field){.kind = int32}, invalid, "no name");
    check_refused(game, (tsr_field){.name = "a", .kind = 99}, invalid, "\"a\" has no known kind");
    check_refused(game, (tsr_field){.name = "a", .kind = int32, .size = 2}, invalid, "wrong size");
    check_refused(game, (tsr_field){.name = "a", .kind = int32, .offset = 5}, invalid, "not fit");
    check_refused(game, (tsr_field){.name = "a", .kind = int32, .count = SIZE_MAX}, invalid,
                  "not fit");
    check_refused(game, (tsr_field){.name = "a", .kind = int32, .count = 2}, invalid, "overlap");
    check_refused(game, (tsr_field){.name = "y", .kind = int32}, invalid, "same name");
    check_refused(game, (tsr_field){.name = "a", .kind = TSR_FIELD_STRING, .size = 4},
                  TSR_ERR_NULL_POINTER, "get_string");
    check_refused(game, (tsr_field){.name = "a", .kind = TSR_FIELD_STRUCT, .size = 4}, invalid,
                  "without fields");
    check_refused(game, endless, TSR_ERR_LIMIT, "nested");
    size_t count;
    OK(tsr_world_type_fields(game.world, game.point, NULL, 0, &count));
    CHECK(count == 0);
    OK(tsr_world_free(game.world));
}

#define REFUSES_NULL(call) CHECK((call) == TSR_ERR_NULL_POINTER)

TEST(null_pointers_and_bad_options_get_a_status) {
    const Game game = new_game();
    tsr_world* world = game.world;
    tsr_save_desc saving = {.struct_size = sizeof saving};
    tsr_snapshot* snapshot;
    size_t size;
    uint64_t sum;
    const void* bytes;
    REFUSES_NULL(tsr_world_save(NULL, record, NULL, NULL));
    REFUSES_NULL(tsr_world_save(world, NULL, NULL, NULL));
    REFUSES_NULL(tsr_world_save_file(world, NULL, NULL));
    REFUSES_NULL(tsr_world_save_memory(world, NULL, 1, &size, NULL));
    REFUSES_NULL(tsr_world_save_memory(world, NULL, 0, NULL, NULL));
    REFUSES_NULL(tsr_world_load(NULL, trickle, NULL, NULL, NULL));
    REFUSES_NULL(tsr_world_load(world, NULL, NULL, NULL, NULL));
    REFUSES_NULL(tsr_world_load_file(world, NULL, NULL, NULL));
    REFUSES_NULL(tsr_world_load_memory(world, NULL, 1, NULL, NULL));
    REFUSES_NULL(tsr_world_checksum(NULL, &sum, NULL));
    REFUSES_NULL(tsr_world_checksum(world, NULL, NULL));
    REFUSES_NULL(tsr_world_describe_saves(NULL, game.point, &saving, NULL));
    REFUSES_NULL(tsr_world_describe_saves(world, game.point, NULL, NULL));
    REFUSES_NULL(tsr_world_type_fields(world, game.point, NULL, 1, &size));
    REFUSES_NULL(tsr_world_type_fields(world, game.point, NULL, 0, NULL));
    REFUSES_NULL(tsr_snapshot_new(NULL, &snapshot));
    REFUSES_NULL(tsr_snapshot_new(world, NULL));
    REFUSES_NULL(tsr_snapshot_free(NULL));
    REFUSES_NULL(tsr_snapshot_memory_use(NULL, &size));
    REFUSES_NULL(tsr_world_snapshot(world, NULL, NULL));
    REFUSES_NULL(tsr_world_restore(world, NULL, NULL));
    REFUSES_NULL(tsr_value_write(NULL, "", 0));
    REFUSES_NULL(tsr_value_read(NULL, &size, 1));
    REFUSES_NULL(tsr_value_skip(NULL, 0));
    REFUSES_NULL(tsr_value_peek(NULL, &bytes, &size));

    CHECK(tsr_world_load_memory(world, NULL, 0, NULL, NULL) == TSR_ERR_CORRUPT);
    CHECK(tsr_world_describe_saves(world, 99, &saving, NULL) == TSR_ERR_UNKNOWN_TYPE);
    saving.flags = 2;
    CHECK(tsr_world_describe_saves(world, game.point, &saving, NULL) == TSR_ERR_INVALID_ARGUMENT);
    const tsr_load_options options = {.struct_size = sizeof options, .flags = 4};
    CHECK(tsr_world_load_memory(world, "", 1, &options, NULL) == TSR_ERR_INVALID_ARGUMENT);
    OK(tsr_world_free(world));
}
