/* Short ways to make the C calls that must succeed. */
#ifndef TESSERA_TESTS_C_API_H
#define TESSERA_TESTS_C_API_H

#include <stdlib.h>
#include <tessera.h>

#include "check.h"

#define OK(...) CHECK((__VA_ARGS__) == TSR_OK)

/* Runs the statement that follows once for each TSR_LAYOUT_ value. */
#define EACH_LAYOUT(layout) for (uint32_t(layout) = 0; (layout) <= TSR_LAYOUT_PACKED; ++(layout))

static inline tsr_type_desc plain_type(size_t size, size_t alignment, uint32_t layout) {
    tsr_type_desc desc = {.struct_size = sizeof desc, .size = size, .alignment = alignment};
    desc.layout = layout;
    return desc;
}

static inline tsr_type_desc int_type(uint32_t layout) {
    return plain_type(sizeof(int), sizeof(int), layout);
}

static inline tsr_world* new_world(void) {
    tsr_world* world = NULL;
    OK(tsr_world_new(NULL, &world));
    return world;
}

static inline tsr_type register_type(tsr_world* world, tsr_type_desc desc) {
    tsr_type type = TSR_NO_TYPE;
    OK(tsr_world_register_type(world, &desc, &type, NULL));
    return type;
}

static inline tsr_entity create(tsr_world* world) {
    tsr_entity entity = TSR_NULL_ENTITY;
    OK(tsr_world_create(world, &entity));
    return entity;
}

static inline tsr_entity spawn_one(tsr_world* world, tsr_type type, const void* value) {
    tsr_entity entity = TSR_NULL_ENTITY;
    OK(tsr_world_spawn(world, &type, &value, 1, &entity));
    return entity;
}

static inline tsr_entity spawn_int(tsr_world* world, tsr_type type, int value) {
    return spawn_one(world, type, &value);
}

static inline void* get(const tsr_world* world, tsr_entity entity, tsr_type type) {
    void* value = NULL;
    OK(tsr_world_get(world, entity, type, &value));
    return value;
}

static inline int get_int(const tsr_world* world, tsr_entity entity, tsr_type type) {
    return *(const int*)get(world, entity, type);
}

static inline bool is_valid(const tsr_world* world, tsr_entity entity) {
    bool valid = false;
    OK(tsr_world_is_valid(world, entity, &valid));
    return valid;
}

static inline size_t entity_count(const tsr_world* world) {
    size_t count = 0;
    OK(tsr_world_entity_count(world, &count));
    return count;
}

static inline size_t component_count(const tsr_world* world, tsr_type type) {
    size_t count = 0;
    OK(tsr_world_component_count(world, type, &count));
    return count;
}

/* A value that points into itself, as a short string does, and counts its kind. */
typedef struct Owner {
    const struct Owner* self;
    int number;
} Owner;

/* What a source that was never built points at. */
static const Owner temporary_owner = {NULL, 0};

/* An owner type's user data. The two functions, if set, run inside its callbacks. */
typedef struct Owners {
    int alive;
    int last_destroyed;
    tsr_status (*during_copy)(void);
    void (*during_destroy)(void);
} Owners;

static inline tsr_status copy_owners(void* to, const void* from, size_t count, void* user_data) {
    Owners* owners = user_data;
    if (owners->during_copy != NULL && owners->during_copy() != TSR_OK) {
        return TSR_ERR_CALLBACK;
    }
    for (size_t i = 0; i < count; ++i) {
        const Owner* original = (const Owner*)from + i;
        CHECK(original->self == original || original->self == &temporary_owner);
        ((Owner*)to)[i] = (Owner){(Owner*)to + i, original->number};
        ++owners->alive;
    }
    return TSR_OK;
}

static inline int end_owner(Owner* owner) {
    CHECK(owner->self == owner);
    owner->self = NULL;
    return owner->number;
}

static inline void destroy_owners(void* values, size_t count, void* user_data) {
    Owners* owners = user_data;
    if (owners->during_destroy != NULL) {
        owners->during_destroy();
    }
    for (size_t i = 0; i < count; ++i) {
        owners->last_destroyed = end_owner((Owner*)values + i);
        --owners->alive;
    }
}

static inline void move_owners(void* to, void* from, size_t count, void* user_data) {
    (void)user_data;
    for (size_t i = 0; i < count; ++i) {
        ((Owner*)to)[i] = (Owner){(Owner*)to + i, end_owner((Owner*)from + i)};
    }
}

static inline tsr_type_desc owner_type(Owners* owners, uint32_t layout) {
    tsr_type_desc desc = plain_type(sizeof(Owner), sizeof(void*), layout);
    desc.copy = copy_owners;
    desc.destroy = destroy_owners;
    desc.relocate = move_owners;
    desc.user_data = owners;
    return desc;
}

/* A source to copy an owner from. */
#define OWNER(number) (&(Owner){&temporary_owner, (number)})

static inline int number_of(const void* owner) {
    CHECK(((const Owner*)owner)->self == owner);
    return ((const Owner*)owner)->number;
}

#endif
