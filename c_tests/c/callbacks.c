/* Constructors, destructors and hooks that call back into their world. */
#include "c_api.h"

/* Each case runs in a process of its own, so its callbacks can share these. */
static tsr_world* world;
static Owners owners;
static tsr_type type, other_type;
static tsr_entity subject, bystander;
static int calls;

static void start(uint32_t layout, tsr_hook_fn on_add, tsr_hook_fn on_remove) {
    tsr_type_desc desc = owner_type(&owners, layout);
    desc.on_add = on_add;
    desc.on_remove = on_remove;
    owners = (Owners){0};
    calls = 0;
    world = new_world();
    type = register_type(world, desc);
    subject = create(world);
    bystander = create(world);
}

static void finish(void) {
    OK(tsr_world_free(world));
    CHECK(owners.alive == 0);
}

static void wreck(void) {
    if (calls++ == 0) {
        const tsr_status status = tsr_world_destroy(world, subject);
        CHECK(status == TSR_OK || status == TSR_ERR_BUSY);
        OK(tsr_world_destroy(world, bystander));
        for (int i = 0; i < 40; ++i) {
            spawn_int(world, register_type(world, int_type(TSR_LAYOUT_AUTO)), i);
        }
        CHECK(tsr_world_free(world) == TSR_ERR_BUSY);
    }
}

static tsr_status wreck_and_read(tsr_world* own, tsr_entity entity, void* value, void* user_data) {
    CHECK(own == world && user_data == &owners && get(world, entity, type) == value);
    wreck();
    CHECK(number_of(value) == (entity == subject ? 1 : 2));
    return TSR_OK;
}

TEST(a_destructor_or_remove_hook_may_destroy_entities_and_use_new_types) {
    for (int variant = 0; variant < 4; ++variant) {
        const bool hooked = variant % 2 == 0, whole = variant / 2 == 0;
        EACH_LAYOUT(layout) {
            start(layout, NULL, hooked ? wreck_and_read : NULL);
            OK(tsr_world_add(world, subject, type, OWNER(1), NULL));
            OK(tsr_world_add(world, bystander, type, OWNER(2), NULL));
            owners.during_destroy = hooked ? NULL : wreck;
            OK(whole ? tsr_world_destroy(world, subject) : tsr_world_remove(world, subject, type));
            CHECK(calls == 2 && owners.alive == 0 && entity_count(world) == 40);
            finish();
        }
    }
}

static tsr_status add_again(void) {
    ++calls;
    CHECK(tsr_world_add(world, subject, type, OWNER(2), NULL) == TSR_ERR_BUSY);
    return TSR_OK;
}

TEST(a_constructor_cannot_add_its_own_type_to_its_own_entity) {
    EACH_LAYOUT(layout) {
        start(layout, NULL, NULL);
        owners.during_copy = add_again;
        OK(tsr_world_add(world, subject, type, OWNER(1), NULL));
        CHECK(calls == 1 && owners.alive == 1 && number_of(get(world, subject, type)) == 1);
        finish();
    }
}

static tsr_status succeed_the_subject(void) {
    owners.during_copy = NULL;
    OK(tsr_world_destroy(world, subject));
    bystander = spawn_one(world, type, OWNER(2));
    return TSR_OK;
}

TEST(a_value_whose_constructor_destroys_its_entity_is_destroyed) {
    EACH_LAYOUT(layout) {
        start(layout, NULL, NULL);
        owners.during_copy = succeed_the_subject;
        CHECK(tsr_world_add(world, subject, type, OWNER(1), NULL) == TSR_ERR_STALE);
        CHECK(owners.alive == 1 && owners.last_destroyed == 1);
        CHECK((uint32_t)bystander != (uint32_t)subject);
        CHECK(number_of(get(world, bystander, type)) == 2);
        finish();
    }
}

static tsr_status remove_the_first_packed_value(void) {
    return tsr_world_remove(world, subject, other_type);
}

TEST(a_packed_source_of_a_spawn_survives_removals_by_an_earlier_constructor) {
    start(TSR_LAYOUT_AUTO, NULL, NULL);
    Owners packed_owners = {0};
    other_type = register_type(world, owner_type(&packed_owners, TSR_LAYOUT_PACKED));
    OK(tsr_world_add(world, subject, other_type, OWNER(1), NULL));
    OK(tsr_world_add(world, bystander, other_type, OWNER(2), NULL));

    owners.during_copy = remove_the_first_packed_value;
    const void* sources[] = {OWNER(0), get(world, bystander, other_type)};
    tsr_entity entity = TSR_NULL_ENTITY;
    OK(tsr_world_spawn(world, (tsr_type[]){type, other_type}, sources, 2, &entity));
    CHECK(number_of(get(world, entity, other_type)) == 2);
    finish();
    CHECK(packed_owners.alive == 0);
}

static void strip_the_bystander(void) {
    if (calls++ == 0) {
        OK(tsr_world_remove(world, bystander, type));
    }
}

TEST(destroying_a_packed_types_own_list_takes_an_entity_that_loses_the_type_meanwhile) {
    start(TSR_LAYOUT_PACKED, NULL, NULL);
    OK(tsr_world_add(world, subject, type, OWNER(1), NULL));
    OK(tsr_world_add(world, bystander, type, OWNER(2), NULL));
    owners.during_destroy = strip_the_bystander;
    tsr_packed_arrays arrays;
    size_t destroyed = 0;
    OK(tsr_world_packed_arrays(world, type, &arrays));
    OK(tsr_world_destroy_many(world, arrays.entities, arrays.count, &destroyed));
    CHECK(destroyed == 2 && entity_count(world) == 0);
    finish();
}

static tsr_status read_the_other(tsr_world* own, tsr_entity entity, void* value, void* user_data) {
    (void)user_data;
    CHECK(number_of(value) == 1 && get_int(own, entity, other_type) == 2);
    ++calls;
    return TSR_OK;
}

TEST(an_add_hook_sees_every_component_of_the_same_spawn_or_clone) {
    EACH_LAYOUT(layout) {
        start(layout, read_the_other, NULL);
        other_type = register_type(world, int_type(layout));
        const void* values[] = {OWNER(1), &(int){2}};
        OK(tsr_world_spawn(world, (tsr_type[]){type, other_type}, values, 2, &subject));
        OK(tsr_world_clone(world, subject, bystander, NULL));
        CHECK(calls == 2);
        finish();
    }
}

static void use_the_singleton(void) {
    void* singleton = NULL;
    OK(tsr_world_singleton_get(world, other_type, &singleton));
    calls += number_of(singleton);
}

TEST(singletons_outlive_components_when_a_world_is_freed) {
    EACH_LAYOUT(layout) {
        Owners singletons = {0};
        void* singleton = NULL;
        start(layout, NULL, NULL);
        OK(tsr_world_add(world, subject, type, OWNER(1), NULL));
        other_type = register_type(world, owner_type(&singletons, layout));
        OK(tsr_world_singleton_add(world, other_type, OWNER(5), &singleton));
        owners.during_destroy = use_the_singleton;
        finish();
        CHECK(calls == 5 && singletons.alive == 0);
    }
}
