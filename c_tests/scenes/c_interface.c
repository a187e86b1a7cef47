/* Containers, fields by path, copies, JSON and differences from C; and their bad input. */
#include <stddef.h>

#include "counted.h"

enum { ROOM = 4 };

/* One layout serves as a list, an optional, a variant, a set and a map. */
typedef struct Row {
    size_t length;
    tsr_entity keys[ROOM];
    tsr_entity values[ROOM];
} Row;

typedef struct Guard {
    int32_t mood;
    char name[12];
    Row route, leader, order, allies, rivals;
} Guard;

static size_t row_length(const void* row, void* user_data) {
    (void)user_data;
    return ((const Row*)row)->length;
}
static void* row_data(const void* row, void* user_data) {
    (void)user_data;
    return ((Row*)row)->values;
}
static tsr_status row_resize(void* row, size_t length, void* user_data) {
    Row* self = row;
    (void)user_data;
    if (length > ROOM) {
        return TSR_ERR_FULL;
    }
    for (; self->length < length; ++self->length) {
        self->values[self->length] = 0;
    }
    self->length = length;
    return TSR_OK;
}
static tsr_status row_choose(void* row, size_t alternative, void* user_data) {
    (void)user_data;
    *(Row*)row = (Row){.length = alternative};
    return TSR_OK;
}
/* A map has user data of its own. */
static int is_map;
static void row_addresses(const void* row, void** next, void* user_data) {
    for (size_t at = 0; at < ((const Row*)row)->length; ++at) {
        *next++ = &((Row*)row)->keys[at];
        if (user_data == &is_map) {
            *next++ = &((Row*)row)->values[at];
        }
    }
}
static tsr_status row_insert(void* row, void* key, void** value, void* user_data) {
    Row* self = row;
    const size_t length = self->length;
    for (size_t at = 0; at < length; ++at) {
        if (self->keys[at] == *(tsr_entity*)key) {
            return TSR_ERR_ALREADY_PRESENT;
        }
    }
    if (row_resize(row, length + 1, user_data) != TSR_OK) {
        return TSR_ERR_FULL;
    }
    self->keys[length] = *(tsr_entity*)key;
    *value = &self->values[length];
    return TSR_OK;
}
static tsr_status row_erase(void* row, size_t position, void* user_data) {
    Row* self = row;
    (void)user_data;
    for (--self->length; position < self->length; ++position) {
        self->keys[position] = self->keys[position + 1];
        self->values[position] = self->values[position + 1];
    }
    return TSR_OK;
}
static tsr_status row_rekey(void* row, bool (*change)(void*, void*), void* context,
                            void* user_data) {
    Row* self = row;
    for (size_t at = self->length; at-- != 0;) {
        if (!change(&self->keys[at], context)) {
            row_erase(row, at, user_data);
        }
    }
    return TSR_OK;
}

#define ROW .struct_size = sizeof(tsr_field_desc), .length = row_length, .erase = row_erase
#define KEYED                                                                                      \
    ROW, .resize = row_resize, .addresses = row_addresses, .insert = row_insert, .rekey = row_rekey
#define MEMBER(member, of, desc)                                                                   \
    {                                                                                              \
        .name = #member, .kind = (of), .offset = offsetof(Guard, member),                          \
        .size = sizeof(((Guard*)NULL)->member), .fields = &(desc).element                          \
    }

static const tsr_enumerator moods[] = {{"Calm", 0}, {"Angry", -1}};
static const tsr_field orders[] = {{.name = "Wait", .kind = TSR_FIELD_STRUCT},
                                   {.name = "Follow", .kind = TSR_FIELD_ENTITY}};
static const tsr_field_desc mood = {.element = {.kind = TSR_FIELD_INT32},
                                    .struct_size = sizeof mood,
                                    .enumerators = moods,
                                    .enumerator_count = 2};
static const tsr_field_desc row = {
    .element = {.kind = TSR_FIELD_ENTITY}, ROW, .data = row_data, .resize = row_resize};
static const tsr_field_desc order = {
    .element = {.fields = orders, .field_count = 2}, ROW, .data = row_data, .resize = row_choose};
static const tsr_field_desc set = {.element = {.kind = TSR_FIELD_ENTITY}, KEYED};
static const tsr_field_desc map = {.element = {.kind = TSR_FIELD_UINT64},
                                   .key = {.kind = TSR_FIELD_ENTITY},
                                   KEYED,
                                   .user_data = &is_map};
static const tsr_field guard_fields[] = {
    MEMBER(mood, TSR_FIELD_ENUM, mood),
    {.name = "name", .kind = TSR_FIELD_CHAR, .offset = offsetof(Guard, name), .count = 12},
    MEMBER(route, TSR_FIELD_LIST, row),
    MEMBER(leader, TSR_FIELD_OPTIONAL, row),
    MEMBER(order, TSR_FIELD_VARIANT, order),
    MEMBER(allies, TSR_FIELD_SET, set),
    MEMBER(rivals, TSR_FIELD_MAP, map),
};

static tsr_status describe(tsr_world* world, tsr_type type, const tsr_field* fields, size_t count,
                           tsr_error* error) {
    const tsr_save_desc desc = {.struct_size = sizeof desc, .fields = fields, .field_count = count};
    return tsr_world_describe_saves(world, type, &desc, error);
}

static tsr_type guard_type(tsr_world* world, uint32_t layout) {
    tsr_type_desc desc = plain_type(sizeof(Guard), 8, layout);
    desc.name = "Guard";
    const tsr_type type = register_type(world, desc);
    OK(describe(world, type, guard_fields, sizeof guard_fields / sizeof *guard_fields, NULL));
    return type;
}

static tsr_status set_text(tsr_world* world, tsr_entity entity, tsr_type type, const char* path,
                           const char* bytes) {
    const tsr_text text = {bytes, strlen(bytes)};
    return tsr_world_set_field(world, entity, type, path, TSR_FIELD_STRING, &text, NULL);
}

/* Entity 0 is an outsider, and 1 a root whose child 2 knows both. */
static tsr_entity populate(tsr_world* world, tsr_type type) {
    const tsr_entity outsider = create(world);
    const tsr_entity root = create(world);
    const tsr_entity child = create(world);
    OK(tsr_world_set_parent(world, child, root, TSR_NULL_ENTITY));
    OK(tsr_world_add_default(world, child, type, NULL, NULL));
    OK(set_text(world, child, type, "mood", "Angry"));
    OK(set_text(world, child, type, "name", "Ann"));
    OK(tsr_world_resize_field(world, child, type, "route", 3, NULL));
    OK(tsr_world_erase_field(world, child, type, "route[0]", NULL));
    OK(tsr_world_set_field(world, child, type, "route[0]", TSR_FIELD_ENTITY, &root, NULL));
    OK(tsr_world_set_field(world, child, type, "route[1]", TSR_FIELD_ENTITY, &outsider, NULL));
    OK(tsr_world_resize_field(world, child, type, "leader", 1, NULL));
    OK(set_text(world, child, type, "leader.value", "1v1"));
    OK(set_text(world, child, type, "order", "Follow"));
    OK(set_text(world, child, type, "order.Follow", "1v1"));
    OK(tsr_world_insert_field(world, child, type, "allies[1v1]", NULL));
    OK(tsr_world_insert_field(world, child, type, "allies[0v1]", NULL));
    OK(tsr_world_insert_field(world, child, type, "rivals[2v1]", NULL));
    OK(set_text(world, child, type, "rivals[2v1]", "18446744073709551615"));
    return root;
}

static void check_copy(const tsr_world* world, tsr_entity root) {
    tsr_entity child = TSR_NULL_ENTITY;
    tsr_type type = TSR_NO_TYPE;
    OK(tsr_world_first_child(world, root, &child));
    OK(tsr_world_type_named(world, "Guard", &type));
    const Guard* guard = get(world, child, type);
    CHECK(guard->mood == -1 && strcmp(guard->name, "Ann") == 0 && guard->route.length == 2);
    CHECK(guard->route.values[0] == root && guard->route.values[1] == TSR_NULL_ENTITY);
    CHECK(guard->leader.values[0] == root && guard->order.values[0] == root);
    CHECK(guard->allies.length == 1 && guard->allies.keys[0] == root);
    CHECK(guard->rivals.keys[0] == child && guard->rivals.values[0] == UINT64_MAX);
}

static tsr_status note_difference(const tsr_difference* it, void* text) {
    snprintf(text, 100, "%s %s %s %s", it->type_name, it->field, it->before, it->after);
    return TSR_DONE;
}

static tsr_status count_field(const tsr_field_info* field, void* count) {
    *(size_t*)count += field->length + field->choice_count;
    return TSR_OK;
}

TEST(containers_that_c_describes_are_copied_saved_and_compared) {
    EACH_LAYOUT(layout) {
        tsr_world* source = new_world();
        tsr_world* world = new_world();
        const tsr_type type = guard_type(source, layout);
        const tsr_entity root = populate(source, type);
        tsr_entity copy = TSR_NULL_ENTITY;
        OK(tsr_world_instantiate(world, source, root, TSR_NULL_ENTITY, &copy, NULL));
        check_copy(world, copy);

        Save saves[4] = {save_of(source)};
        OK(tsr_world_save_json(source, append_to_save, &saves[1], NULL));
        OK(tsr_world_save_subtree(source, root, append_to_save, &saves[2], NULL));
        OK(tsr_world_save_subtree_json(source, root, append_to_save, &saves[3], NULL));
        for (size_t at = 0; at < 4; ++at) {
            OK(load_save(world, saves[at], at % 2 == 0 ? 0 : TSR_LOAD_JSON));
            CHECK((checksum_of(world) == checksum_of(source)) == (at < 2));
            free(saves[at].bytes);
        }
        check_copy(world, root);

        char text[100] = "";
        size_t count = 0;
        double number = 0;
        OK(tsr_world_copy_from(world, source, 0, NULL));
        OK(tsr_world_diff(source, world, note_difference, text, NULL));
        CHECK_STR_EQ(text, "");
        OK(tsr_world_each_field(world, root + 1, type, "", 0, 3, count_field, &count, NULL));
        OK(tsr_world_get_field(world, root + 1, type, "mood", TSR_FIELD_DOUBLE, &number, NULL));
        CHECK(count == 4 && number == -1);
        CHECK(tsr_world_resize_field(world, root + 1, type, "route", 5, NULL) == TSR_ERR_CALLBACK);
        OK(tsr_world_erase_field(world, root + 1, type, "allies[0v1]", NULL));
        OK(tsr_world_diff(source, world, note_difference, text, NULL));
        CHECK_STR_EQ(text, "Guard allies[0v1] 0v1 absent");
        validate_and_free(source);
        validate_and_free(world);
    }
}

TEST(running_out_of_memory_at_any_point_changes_nothing) {
    tsr_world* source = new_world();
    const tsr_entity root = populate(source, guard_type(source, TSR_LAYOUT_PACKED));
    Save saves[2] = {save_of(source)};
    OK(tsr_world_save_json(source, append_to_save, &saves[1], NULL));
    for (int call = 0; call < 6; ++call) {
        tsr_status status = TSR_ERR_OUT_OF_MEMORY;
        size_t refusals = 0;
        for (size_t room = 0; status == TSR_ERR_OUT_OF_MEMORY; room += 16 + room / 128) {
            Counter counter = {0};
            tsr_world* world = counted_world(&counter);
            const tsr_entity parent = create(world);
            const uint64_t before = checksum_of(world);
            if (call > 1) {
                guard_type(world, TSR_LAYOUT_PACKED);
            }
            counter.limit = counter.held + room;
            status =
                call == 0 ? tsr_world_instantiate(world, source, root, parent, NULL, NULL)
                : call == 1
                    ? tsr_world_copy_from(world, source, TSR_REPLACE_RUN_HOOKS, NULL)
                    : load_save(world, saves[call % 2],
                                (call % 2 ? TSR_LOAD_JSON : 0) | (call > 3 ? TSR_LOAD_MERGE : 0));
            counter.limit = 0;
            refusals += status != TSR_OK;
            CHECK((checksum_of(world) == before) == (status != TSR_OK));
            validate_and_free(world);
            CHECK(counter.held == 0);
        }
        CHECK(status == TSR_OK && refusals > 10);
    }
    free(saves[0].bytes);
    free(saves[1].bytes);
    validate_and_free(source);
}

static tsr_status register_guard(tsr_world* world, const char* name, tsr_type* type, void* calls) {
    CHECK_STR_EQ(name, "Guard");
    ++*(int*)calls;
    *type = guard_type(world, TSR_LAYOUT_AUTO);
    return TSR_OK;
}

TEST(a_type_that_is_tied_to_its_world_needs_register_in) {
    for (int variant = 0; variant < 3; ++variant) {
        tsr_world* source = new_world();
        tsr_world* world = new_world();
        tsr_error error;
        int calls = 0;
        tsr_type_desc desc = plain_type(sizeof(Guard), 8, TSR_LAYOUT_AUTO);
        desc.name = variant == 0 ? NULL : "Guard";
        desc.user_data = source;
        desc.register_in = variant == 2 ? register_guard : NULL;
        desc.register_data = &calls;
        const tsr_entity root = spawn_one(source, register_type(source, desc), zeros);
        tsr_world_instantiate(world, source, root, TSR_NULL_ENTITY, NULL, &error);
        CHECK_CONTAINS(error.message, variant == 0   ? "has no name or key"
                                      : variant == 1 ? "belongs to its world"
                                                     : "");
        CHECK(tsr_world_copy_from(world, source, 0, NULL) ==
              (variant == 2 ? TSR_OK : TSR_ERR_UNSUPPORTED));
        CHECK(calls == (variant == 2) && entity_count(world) == (size_t)calls);
        validate_and_free(source);
        validate_and_free(world);
    }
}

TEST(a_bad_description_is_refused_with_its_reason) {
    tsr_world* world = new_world();
    const tsr_type type = register_type(world, plain_type(sizeof(Guard), 8, TSR_LAYOUT_AUTO));
    const tsr_enumerator twice[] = {{"Calm", 0}, {"Calm", 1}};
    const tsr_enumerator wide = {"Wide", INT64_MAX};
    tsr_field_desc descs[] = {mood, mood, mood, row, set, set, order, row};
    const size_t members[] = {0, 0, 0, 2, 5, 5, 4, 2};
    const char* reasons[] = {"have the same name",
                             "its integer cannot hold",
                             "an integer of its size",
                             "needs data or addresses",
                             "needs rekey",
                             "needs addresses and insert",
                             "without alternatives",
                             "element of a tsr_field_desc"};
    descs[0].enumerators = twice;
    descs[1].enumerators = &wide;
    descs[1].enumerator_count = 1;
    descs[2].element.kind = TSR_FIELD_FLOAT;
    descs[3].data = NULL;
    descs[4].rekey = NULL;
    descs[5].insert = NULL;
    descs[6].element.field_count = 0;
    descs[7].struct_size = 0;
    for (size_t at = 0; at < sizeof members / sizeof *members; ++at) {
        tsr_field field = guard_fields[members[at]];
        tsr_error error;
        field.fields = &descs[at].element;
        CHECK(describe(world, type, &field, 1, &error) != TSR_OK);
        CHECK_CONTAINS(error.message, reasons[at]);
    }
    validate_and_free(world);
}

#define REFUSED(status, call) CHECK((call) == TSR_ERR_##status)

static void pass_to_every_call_on_fields(tsr_status status, tsr_world* world, tsr_entity entity,
                                         tsr_type type, const char* path) {
    int32_t number = 0;
    size_t count = 0;
    CHECK(tsr_world_get_field(world, entity, type, path, TSR_FIELD_INT32, &number, NULL) == status);
    CHECK(tsr_world_set_field(world, entity, type, path, TSR_FIELD_INT32, &number, NULL) == status);
    CHECK(tsr_world_field_length(world, entity, type, path, &count, NULL) == status);
    CHECK(tsr_world_each_field(world, entity, type, path, 0, 1, count_field, &count, NULL) ==
          status);
    CHECK(tsr_world_resize_field(world, entity, type, path, 0, NULL) == status);
    CHECK(tsr_world_insert_field(world, entity, type, path, NULL) == status);
    CHECK(tsr_world_erase_field(world, entity, type, path, NULL) == status);
    CHECK(path == NULL || tsr_world_add_default(world, entity, type, NULL, NULL) == status);
}

TEST(bad_arguments_get_a_status_and_change_nothing) {
    tsr_world* world = new_world();
    const tsr_type type = guard_type(world, TSR_LAYOUT_AUTO);
    const tsr_entity root = populate(world, type);
    const tsr_entity stale = root + 9;
    const uint64_t before = checksum_of(world);
    tsr_snapshot* snapshot = snapshot_of(world);
    tsr_entity copy = root;
    Save save = {NULL, 0};
    size_t count = 0;
    pass_to_every_call_on_fields(TSR_ERR_NULL_POINTER, NULL, root + 1, type, "mood");
    pass_to_every_call_on_fields(TSR_ERR_NULL_POINTER, world, root + 1, type, NULL);
    pass_to_every_call_on_fields(TSR_ERR_STALE, world, stale, type, "mood");
    pass_to_every_call_on_fields(TSR_ERR_STALE, world, TSR_NULL_ENTITY, type, "mood");
    pass_to_every_call_on_fields(TSR_ERR_UNKNOWN_TYPE, world, root + 1, 99, "mood");
    REFUSED(NULL_POINTER,
            tsr_world_get_field(world, root + 1, type, "mood", TSR_FIELD_INT32, NULL, NULL));
    REFUSED(INVALID_ARGUMENT,
            tsr_world_set_field(world, root + 1, type, "mood", TSR_FIELD_LIST, &count, NULL));
    REFUSED(NULL_POINTER, tsr_world_set_field(world, root + 1, type, "name", TSR_FIELD_STRING,
                                              &(tsr_text){NULL, 1}, NULL));
    REFUSED(NULL_POINTER, tsr_world_field_length(world, root + 1, type, "", NULL, NULL));
    REFUSED(NULL_POINTER, tsr_world_each_field(world, root + 1, type, "", 0, 1, NULL, NULL, NULL));
    REFUSED(ABSENT, tsr_world_field_length(world, TSR_SINGLETON, type, "", &count, NULL));
    REFUSED(NULL_POINTER, tsr_world_instantiate(NULL, world, root, TSR_NULL_ENTITY, &copy, NULL));
    REFUSED(NULL_POINTER, tsr_world_instantiate(world, NULL, root, TSR_NULL_ENTITY, NULL, NULL));
    REFUSED(STALE, tsr_world_instantiate(world, world, stale, TSR_NULL_ENTITY, NULL, NULL));
    REFUSED(STALE, tsr_world_instantiate(world, world, root, stale, NULL, NULL));
    REFUSED(NULL_POINTER, tsr_world_copy_from(world, NULL, 0, NULL));
    REFUSED(INVALID_ARGUMENT, tsr_world_copy_from(world, world, 2, NULL));
    REFUSED(INVALID_ARGUMENT, tsr_world_restore_with(world, snapshot, 2, NULL));
    REFUSED(NULL_POINTER, tsr_world_save_json(world, NULL, NULL, NULL));
    REFUSED(STALE, tsr_world_save_subtree(world, stale, append_to_save, &save, NULL));
    REFUSED(STALE,
            tsr_world_save_subtree_json(world, TSR_NULL_ENTITY, append_to_save, &save, NULL));
    REFUSED(NULL_POINTER, tsr_world_diff(world, NULL, note_difference, NULL, NULL));
    REFUSED(NULL_POINTER, tsr_world_diff_snapshots(world, snapshot, NULL, NULL, NULL, NULL));
    REFUSED(NULL_POINTER, tsr_world_record_checksums(NULL, true));
    REFUSED(ABSENT, tsr_world_system_checksums(world, NULL, 0, &count, NULL));
    REFUSED(NULL_POINTER, tsr_world_define_types(world, NULL, 1, 0, NULL, NULL));
    REFUSED(CORRUPT, tsr_world_define_types(world, "{}", 2, 0, NULL, NULL));
    CHECK(copy == TSR_NULL_ENTITY && save.size == 0 && checksum_of(world) == before);
    OK(tsr_snapshot_free(snapshot));
    validate_and_free(world);
}
