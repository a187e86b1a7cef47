/* From C: loading what another version saved, and the callbacks that look inside a value. */
#include <float.h>
#include <math.h>
#include <string.h>

#include <tessera.h>

#include "check.h"

#define OK(call) CHECK((call) == TSR_OK)

static char bytes[4000];
static size_t size;
static tsr_error error;

static tsr_world* new_world(void) {
    tsr_world* world;
    OK(tsr_world_new(NULL, &world));
    return world;
}

static tsr_type add_type(tsr_world* world, const char* name, size_t value_size, tsr_save_desc how) {
    const tsr_type_desc desc = {.struct_size = sizeof desc,
                                .size = value_size,
                                .alignment = 1,
                                .name = name,
                                .spelling = name};
    tsr_type type;
    how.struct_size = how.struct_size != 0 ? how.struct_size : sizeof how;
    OK(tsr_world_register_type(world, &desc, &type, NULL));
    OK(tsr_world_describe_saves(world, type, &how, NULL));
    return type;
}

static const tsr_save_desc plain = {.flags = TSR_SAVE_NO_PADDING};

static tsr_entity spawn(tsr_world* world, tsr_type type, const void* value) {
    tsr_entity entity;
    OK(tsr_world_create(world, &entity));
    OK(tsr_world_add(world, entity, type, value, NULL));
    return entity;
}

static void* get(tsr_world* world, tsr_entity entity, tsr_type type) {
    void* value;
    OK(tsr_world_get(world, entity, type, &value));
    return value;
}

static void save(const tsr_world* world) {
    OK(tsr_world_save_memory(world, bytes, sizeof bytes, &size, NULL));
}

static tsr_status load(tsr_world* world, tsr_load_options options) {
    options.struct_size = sizeof options;
    return tsr_world_load_memory(world, bytes, size, &options, &error);
}

static const tsr_load_options defaults = {.flags = 0};

typedef union {
    uint64_t u;
    int64_t i;
    float f;
    double d;
} Number;

/* Saves a number as one kind, and loads it as another into `out`. */
static tsr_status carry(uint32_t from, Number value, uint32_t to, Number* out) {
    tsr_field field = {.name = "n", .kind = from};
    const tsr_save_desc how = {.fields = &field, .field_count = 1};
    tsr_world* before = new_world();
    tsr_world* after = new_world();
    const tsr_entity entity = spawn(before, add_type(before, "T", 8, how), &value);
    field.kind = to;
    const tsr_type type = add_type(after, "T", 8, how);
    save(before);
    const tsr_status status = load(after, defaults);
    if (status == TSR_OK) {
        *out = *(Number*)get(after, entity, type);
    } else {
        CHECK(status == TSR_ERR_MISMATCH);
        CHECK_CONTAINS(error.message, "type \"T\" had field \"n\"");
    }
    OK(tsr_world_free(before));
    OK(tsr_world_free(after));
    return status;
}

TEST(an_integer_loads_into_exactly_the_kinds_that_hold_it) {
    static const struct {
        uint32_t kind;
        int64_t low;
        uint64_t high, mask;
    } kinds[] = {
        {TSR_FIELD_BOOL, 0, 1, 1},
        {TSR_FIELD_INT8, INT8_MIN, INT8_MAX, UINT8_MAX},
        {TSR_FIELD_UINT8, 0, UINT8_MAX, UINT8_MAX},
        {TSR_FIELD_INT16, INT16_MIN, INT16_MAX, UINT16_MAX},
        {TSR_FIELD_UINT16, 0, UINT16_MAX, UINT16_MAX},
        {TSR_FIELD_INT32, INT32_MIN, INT32_MAX, UINT32_MAX},
        {TSR_FIELD_UINT32, 0, UINT32_MAX, UINT32_MAX},
        {TSR_FIELD_INT64, INT64_MIN, INT64_MAX, UINT64_MAX},
        {TSR_FIELD_UINT64, 0, UINT64_MAX, UINT64_MAX},
    };
    for (int from = 0; from < 9; ++from) {
        for (int to = 0; to < 9; ++to) {
            const Number low = {.i = kinds[from].low};
            const Number high = {.u = kinds[from].high};
            Number got = {0};
            bool held = carry(kinds[from].kind, low, kinds[to].kind, &got) == TSR_OK;
            CHECK(held == (low.i >= kinds[to].low) && (!held || got.u == (low.u & kinds[to].mask)));
            held = carry(kinds[from].kind, high, kinds[to].kind, &got) == TSR_OK;
            CHECK(held == (high.u <= kinds[to].high) && (!held || got.u == high.u));
        }
    }
}

TEST(a_real_is_never_rounded_and_a_handle_is_no_number) {
    const uint32_t f32 = TSR_FIELD_FLOAT, f64 = TSR_FIELD_DOUBLE;
    const uint32_t i64 = TSR_FIELD_INT64, u64 = TSR_FIELD_UINT64;
    Number got = {0};
    CHECK(carry(f32, (Number){.f = 0.1F}, f64, &got) == TSR_OK && got.d == (double)0.1F);
    CHECK(carry(f64, (Number){.d = -2.5}, f32, &got) == TSR_OK && got.f == -2.5F);
    CHECK(carry(f64, (Number){.d = INFINITY}, f32, &got) == TSR_OK && got.f > FLT_MAX);
    CHECK(carry(f64, (Number){.d = NAN}, f32, &got) == TSR_OK && isnan(got.f));
    CHECK(carry(f64, (Number){.d = -7}, i64, &got) == TSR_OK && got.i == -7);
    CHECK(carry(i64, (Number){.i = 1 << 24}, f32, &got) == TSR_OK && got.f == 16777216.F);
    CHECK(carry(i64, (Number){.i = (1 << 24) + 1}, f32, &got) != TSR_OK);
    CHECK_CONTAINS(error.message, "saved as int64, which is float now and cannot hold 16777217");
    CHECK(carry(u64, (Number){.u = UINT64_MAX}, f64, &got) != TSR_OK);
    CHECK(carry(f64, (Number){.d = 0.1}, f32, &got) != TSR_OK);
    CHECK(carry(f64, (Number){.d = DBL_MAX}, f32, &got) != TSR_OK);
    const double misfits[] = {0.5, -1, 0x1p64, 0x1p127, INFINITY, NAN};
    for (int at = 0; at < 6; ++at) {
        CHECK(carry(f64, (Number){.d = misfits[at]}, u64, &got) != TSR_OK);
    }
    CHECK(carry(TSR_FIELD_ENTITY, (Number){0}, u64, &got) != TSR_OK);
    CHECK(carry(u64, (Number){0}, TSR_FIELD_ENTITY, &got) != TSR_OK);
}

static char told[500];

static tsr_status register_gold(tsr_world* world, const char* name, void* answer) {
    const size_t used = strlen(told);
    CHECK(snprintf(told + used, sizeof told - used, "%s? ", name) > 0);
    if (strcmp(name, "Gold") == 0) {
        add_type(world, name, 8, plain);
    }
    return *(tsr_status*)answer;
}

static tsr_status note_skipped(const tsr_skipped* skipped, void* answer) {
    const char* const kinds[] = {"", "components", "singleton", "field", "system"};
    const size_t used = strlen(told);
    CHECK(snprintf(told + used, sizeof told - used, "%s %s.%s*%d; ", kinds[skipped->kind],
                   skipped->name, skipped->field, (int)skipped->count) > 0);
    return *(tsr_status*)answer;
}

TEST(a_load_asks_for_the_types_that_it_lacks_and_lists_what_it_skips) {
    const int32_t value[4] = {1, 2, 3, 4};
    tsr_field fields[] = {{.name = "kept", .kind = TSR_FIELD_INT32, .count = 3},
                          {.name = "gone", .kind = TSR_FIELD_INT32, .offset = 12}};
    tsr_world* before = new_world();
    const tsr_type lost = add_type(before, "Lost", 8, plain);
    const tsr_entity rich = spawn(before, add_type(before, "Gold", 8, plain), value);
    spawn(before, lost, value);
    spawn(before, lost, value);
    const tsr_save_desc both = {.fields = fields, .field_count = 2};
    spawn(before, add_type(before, "Bag", 16, both), value);
    add_type(before, "Unused", 8, plain);
    save(before);

    tsr_world* after = new_world();
    fields[0].count = 1;
    add_type(after, "Bag", 8, (tsr_save_desc){.fields = fields, .field_count = 1});
    tsr_status answer = TSR_OK;
    tsr_load_options options = {.flags = TSR_LOAD_SKIP_UNKNOWN,
                                .register_type = register_gold,
                                .on_skipped = note_skipped,
                                .user_data = &answer};
    OK(load(after, options));
    CHECK_STR_EQ(told, "Gold? Lost? field Bag.kept*2; field Bag.gone*1; components Lost.*2; ");
    CHECK(((int32_t*)get(after, rich, add_type(after, "Gold", 8, plain)))[1] == 2);

    OK(tsr_world_destroy(after, rich));
    answer = TSR_ERR_VETOED;
    CHECK(load(after, options) == TSR_ERR_CALLBACK);
    CHECK_CONTAINS(error.message, "registering type \"Lost\" failed");
    options.register_type = NULL;
    CHECK(load(after, options) == TSR_ERR_CALLBACK);
    CHECK_CONTAINS(error.message, "refused to skip data of \"Bag\"");
    CHECK(tsr_world_destroy(after, rich) == TSR_ERR_STALE);
    OK(tsr_world_free(before));
    OK(tsr_world_free(after));
}

static tsr_status remap_first(void* value, tsr_entity (*map)(tsr_entity, void*), void* context,
                              void* answer) {
    *(tsr_entity*)value = map(*(tsr_entity*)value, context);
    return *(tsr_status*)answer;
}

static tsr_status remember(tsr_entity saved, tsr_entity created, void* made) {
    ((tsr_entity*)made)[(uint32_t)saved] = created;
    return TSR_OK;
}

TEST(a_callback_remaps_handles_and_its_failure_undoes_the_merge) {
    tsr_status answer = TSR_OK;
    tsr_world* world = new_world();
    const tsr_type type = add_type(
        world, "Link", 8, (tsr_save_desc){.remap_entities = remap_first, .user_data = &answer});
    const tsr_entity stranger = 12345;
    const tsr_entity first = spawn(world, type, &stranger);
    spawn(world, type, &first);
    save(world);
    tsr_entity made[2];
    const tsr_load_options merging = {
        .flags = TSR_LOAD_MERGE, .on_merged = remember, .user_data = made};
    OK(load(world, merging));
    CHECK(*(tsr_entity*)get(world, made[0], type) == TSR_NULL_ENTITY);
    CHECK(*(tsr_entity*)get(world, made[1], type) == made[0]);

    answer = TSR_ERR_UNSUPPORTED;
    CHECK(load(world, merging) == TSR_ERR_CALLBACK);
    CHECK_CONTAINS(error.message, "\"Link\" failed to remap");
    size_t count;
    CHECK(tsr_world_entity_count(world, &count) == TSR_OK && count == 4);
    OK(tsr_world_free(world));
}

static void clear_if_unset(void* copy, void* user) {
    int32_t* pair = copy;
    (void)user;
    pair[1] = pair[0] != 0 ? pair[1] : 0;
}

TEST(unused_bytes_reach_no_checksum_and_stay_in_the_world) {
    tsr_world* world = new_world();
    const tsr_save_desc how = {.flags = TSR_SAVE_NO_PADDING, .clear_unused = clear_if_unset};
    const tsr_type type = add_type(world, "Maybe", 8, how);
    const int32_t unset[2] = {0, 0};
    int32_t* pair = get(world, spawn(world, type, unset), type);
    uint64_t before, after;
    OK(tsr_world_checksum(world, &before, NULL));
    pair[1] = 7;
    CHECK(tsr_world_checksum(world, &after, NULL) == TSR_OK && after == before && pair[1] == 7);
    pair[0] = 1;
    OK(tsr_world_checksum(world, &before, NULL));
    pair[1] = 8;
    CHECK(tsr_world_checksum(world, &after, NULL) == TSR_OK && after != before);
    OK(tsr_world_free(world));
}

static void clear_a_member(void* mask, void* user) {
    (void)user;
    *(char*)mask = 0;
}

TEST(a_save_does_not_trust_the_padding_that_the_first_release_found) {
    tsr_world* world = new_world();
    const tsr_save_desc how = {.struct_size = offsetof(tsr_save_desc, clear_unused),
                               .clear_padding = clear_a_member};
    const tsr_type type = add_type(world, "Large", 72, how);
    const char value[72] = "kept";
    const tsr_entity entity = spawn(world, type, value);
    uint64_t sum;
    OK(tsr_world_checksum(world, &sum, NULL));
    save(world);
    OK(load(world, defaults));
    CHECK_STR_EQ(get(world, entity, type), "kept");
    OK(tsr_world_free(world));
}

static bool give_up(void* mask, void* user) {
    clear_a_member(mask, user);
    return false;
}

TEST(padding_that_cannot_be_found_is_saved_and_refused_a_checksum) {
    tsr_world* world = new_world();
    const tsr_type type = add_type(world, "Opaque", 8, (tsr_save_desc){.find_padding = give_up});
    const tsr_entity entity = spawn(world, type, "1234567");
    uint64_t sum;
    CHECK(tsr_world_checksum(world, &sum, NULL) == TSR_ERR_NOT_SAVABLE);
    save(world);
    OK(load(world, defaults));
    CHECK_STR_EQ(get(world, entity, type), "1234567");
    OK(tsr_world_free(world));
}

static tsr_status write_twice(const void* value, tsr_value_writer* writer, void* position) {
    (void)value;
    tsr_value_write(writer, "abcd", 4);
    tsr_value_write_at(writer, *(size_t*)position, "XYZ", 3);
    return TSR_OK;
}

static tsr_status read_five(void* value, tsr_value_reader* reader, void* user) {
    (void)user;
    return tsr_value_read(reader, value, 5);
}

TEST(a_serializer_writes_over_what_it_wrote_but_leaves_no_gap) {
    size_t position = 2;
    tsr_world* world = new_world();
    const tsr_save_desc how = {
        .serialize = write_twice, .deserialize = read_five, .user_data = &position};
    const tsr_type type = add_type(world, "Text", 8, how);
    const tsr_entity entity = spawn(world, type, "1234567");
    save(world);
    OK(load(world, defaults));
    CHECK_STR_EQ(get(world, entity, type), "abXYZ");
    position = 5;
    CHECK(tsr_world_save_memory(world, bytes, sizeof bytes, &size, &error) == TSR_ERR_OUT_OF_RANGE);
    CHECK_CONTAINS(error.message, "\"Text\" failed to write");
    CHECK(tsr_value_write_at(NULL, 0, "", 0) == TSR_ERR_NULL_POINTER);
    OK(tsr_world_free(world));
}
