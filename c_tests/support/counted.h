/* An allocator that counts and can refuse, and short ways to use types of every storage. */
#ifndef TESSERA_TESTS_COUNTED_H
#define TESSERA_TESTS_COUNTED_H

#include "c_api.h"

typedef struct Counter {
    size_t held;
    /* Everything handed out so far, whether or not it came back. */
    size_t total_bytes;
    size_t total_calls;
    /* If not zero, a request that would take `held` past it is refused. */
    size_t limit;
} Counter;

static inline void* counted_allocate(size_t size, size_t alignment, void* user_data) {
    Counter* counter = user_data;
    if (counter->limit != 0 && counter->held + size > counter->limit) {
        return NULL;
    }
    /* What malloc gave is kept just before the aligned block. */
    char* start = malloc(size + alignment + sizeof start);
    CHECK(start != NULL);
    char* block = start + sizeof start;
    block += (alignment - (uintptr_t)block % alignment) % alignment;
    memcpy(block - sizeof start, &start, sizeof start);
    counter->held += size;
    counter->total_bytes += size;
    ++counter->total_calls;
    return block;
}

static inline void counted_free(void* block, size_t size, size_t alignment, void* user_data) {
    Counter* counter = user_data;
    char* start = NULL;
    (void)alignment;
    CHECK(counter->held >= size);
    counter->held -= size;
    memcpy(&start, (char*)block - sizeof start, sizeof start);
    free(start);
}

static inline tsr_memory counted_memory(Counter* counter) {
    return (tsr_memory){
        .allocate = counted_allocate, .deallocate = counted_free, .user_data = counter};
}

static inline tsr_world* counted_world(Counter* counter) {
    const tsr_world_options options = {.struct_size = sizeof options,
                                       .memory = counted_memory(counter)};
    tsr_world* world = NULL;
    OK(tsr_world_new(&options, &world));
    return world;
}

/* A storage is a TSR_LAYOUT_ value, or this. */
enum { TAG = TSR_LAYOUT_PACKED + 1 };

#define EACH_STORAGE(storage) for (uint32_t(storage) = 0; (storage) <= TAG; ++(storage))

/* A source for a value of up to this size. */
static const uint64_t zeros[512] = {0};

static inline tsr_type_desc stored_type(uint32_t storage, size_t size, const char* name) {
    tsr_type_desc desc =
        storage == TAG ? plain_type(0, 1, TSR_LAYOUT_AUTO) : plain_type(size, 4, storage);
    desc.name = name;
    return desc;
}

/* A type that saves and checksums accept. */
static inline tsr_type saved_type(tsr_world* world, tsr_type_desc desc) {
    const tsr_save_desc saves = {.struct_size = sizeof saves, .flags = TSR_SAVE_NO_PADDING};
    const tsr_type type = register_type(world, desc);
    OK(tsr_world_describe_saves(world, type, &saves, NULL));
    return type;
}

/* The caller frees the array. */
static inline tsr_entity* create_many(tsr_world* world, size_t count) {
    tsr_entity* entities = malloc(count * sizeof *entities);
    CHECK(entities != NULL);
    OK(tsr_world_create_many(world, entities, count));
    return entities;
}

static inline uint64_t checksum_of(const tsr_world* world) {
    uint64_t checksum = 0;
    OK(tsr_world_checksum(world, &checksum, NULL));
    return checksum;
}

static inline tsr_snapshot* snapshot_of(tsr_world* world) {
    tsr_snapshot* snapshot = NULL;
    OK(tsr_snapshot_new(world, &snapshot));
    OK(tsr_world_snapshot(world, snapshot, NULL));
    return snapshot;
}

typedef struct Save {
    char* bytes;
    size_t size;
} Save;

static inline tsr_status append_to_save(const void* bytes, size_t size, void* user_data) {
    Save* save = user_data;
    char* grown = realloc(save->bytes, save->size + size);
    CHECK(grown != NULL);
    memcpy(grown + save->size, bytes, size);
    *save = (Save){grown, save->size + size};
    return TSR_OK;
}

/* The caller frees the bytes. */
static inline Save save_of(const tsr_world* world) {
    Save save = {NULL, 0};
    OK(tsr_world_save(world, append_to_save, &save, NULL));
    return save;
}

static inline tsr_status load_save(tsr_world* world, Save save, uint32_t flags) {
    const tsr_load_options options = {.struct_size = sizeof options, .flags = flags};
    return tsr_world_load_memory(world, save.bytes, save.size, &options, NULL);
}

static inline void validate_and_free(tsr_world* world) {
    tsr_error error = {TSR_OK, ""};
    const tsr_status status = tsr_world_validate(world, &error);
    CHECK_STR_EQ(status == TSR_OK ? "" : error.message, "");
    OK(tsr_world_free(world));
}

#endif
