/* Everything that the lab asks of a registry and an entity manager, from C. */
#include "c_api.h"

static tsr_registry* new_registry(tsr_type_desc desc) {
    tsr_registry* registry = NULL;
    OK(tsr_registry_new(&desc, NULL, &registry, NULL));
    return registry;
}

static size_t store(tsr_registry* registry, const void* value) {
    size_t ticket = SIZE_MAX;
    OK(tsr_registry_store(registry, value, &ticket));
    return ticket;
}

static void* stored(const tsr_registry* registry, size_t ticket) {
    void* value = NULL;
    OK(tsr_registry_get(registry, ticket, &value));
    return value;
}

static bool ticket_is_valid(const tsr_registry* registry, size_t ticket) {
    bool valid = false;
    OK(tsr_registry_is_valid(registry, ticket, &valid));
    return valid;
}

TEST(tickets_count_up_and_the_last_freed_is_reused_first) {
    tsr_registry* registry = new_registry(int_type(TSR_LAYOUT_AUTO));
    for (int i = 0; i < 5; ++i) {
        CHECK(store(registry, &i) == (size_t)i);
    }
    OK(tsr_registry_remove(registry, 1));
    OK(tsr_registry_remove(registry, 3));
    size_t size = 0;
    OK(tsr_registry_size(registry, &size));
    CHECK(size == 3 && ticket_is_valid(registry, 0) && !ticket_is_valid(registry, 1));
    CHECK(!ticket_is_valid(registry, 5) && !ticket_is_valid(registry, SIZE_MAX));
    CHECK(!ticket_is_valid(registry, HIGH_BIT));
    CHECK(store(registry, &(int){30}) == 3);
    CHECK(store(registry, &(int){10}) == 1);
    CHECK(store(registry, &(int){50}) == 5);
    CHECK(*(int*)stored(registry, 3) == 30 && *(int*)stored(registry, 4) == 4);
    OK(tsr_registry_free(registry));
}

TEST(a_registry_grows_without_moving_even_the_value_being_copied) {
    Owners owners = {0};
    tsr_registry* registry = new_registry(owner_type(&owners, TSR_LAYOUT_AUTO));
    OK(tsr_registry_reserve(registry, 10));
    const void* first = stored(registry, store(registry, OWNER(7)));
    for (int i = 0; i < 100000; ++i) {
        CHECK(number_of(stored(registry, store(registry, first))) == 7);
    }
    CHECK(stored(registry, 0) == first && owners.alive == 100001);
    OK(tsr_registry_free(registry));
    CHECK(owners.alive == 0);
}

TEST(a_value_is_moved_in_by_building_it_in_place_and_released_by_remove) {
    Owners owners = {.alive = 1};
    tsr_registry* registry = new_registry(owner_type(&owners, TSR_LAYOUT_AUTO));
    Owner original = {&original, 4};
    size_t ticket = SIZE_MAX;
    void* slot = NULL;
    OK(tsr_registry_store_reserve(registry, &ticket, &slot));
    move_owners(slot, &original, 1, &owners);
    CHECK(!ticket_is_valid(registry, ticket));
    OK(tsr_registry_store_commit(registry, ticket));
    CHECK(stored(registry, ticket) == slot);
    OK(tsr_registry_remove(registry, ticket));
    CHECK(owners.alive == 0 && owners.last_destroyed == 4);
    OK(tsr_registry_free(registry));
}

enum { INT, FLOAT, BOOL, OWNED, TYPE_COUNT };

static tsr_manager* new_manager(Owners* owners) {
    const tsr_type_desc types[TYPE_COUNT] = {
        int_type(TSR_LAYOUT_AUTO), plain_type(sizeof(float), sizeof(float), TSR_LAYOUT_AUTO),
        plain_type(sizeof(bool), 1, TSR_LAYOUT_AUTO), owner_type(owners, TSR_LAYOUT_AUTO)};
    tsr_manager* manager = NULL;
    OK(tsr_manager_new(types, TYPE_COUNT, NULL, &manager, NULL));
    return manager;
}

static size_t create_id(tsr_manager* manager) {
    size_t id = SIZE_MAX;
    OK(tsr_manager_create(manager, &id));
    return id;
}

static bool has(const tsr_manager* manager, size_t id, size_t type) {
    bool present = false;
    OK(tsr_manager_has(manager, id, type, &present));
    return present;
}

static void* component(const tsr_manager* manager, size_t id, size_t type) {
    void* value = NULL;
    OK(tsr_manager_get(manager, id, type, &value));
    return value;
}

TEST(an_entity_has_what_was_added_and_nothing_else) {
    tsr_manager* manager = new_manager(NULL);
    const size_t id = create_id(manager);
    OK(tsr_manager_add(manager, id, INT, &(int){5}));
    CHECK(has(manager, id, INT) && !has(manager, id, FLOAT) && !has(manager, id, BOOL));
    CHECK(tsr_manager_add(manager, id, INT, &(int){6}) == TSR_ERR_ALREADY_PRESENT);
    CHECK(*(int*)component(manager, id, INT) == 5);
    void* value = &value;
    CHECK(tsr_manager_get(manager, id, BOOL, &value) == TSR_ERR_ABSENT && value == NULL);
    OK(tsr_manager_remove(manager, id, INT));
    CHECK(!has(manager, id, INT) && tsr_manager_remove(manager, id, INT) == TSR_ERR_ABSENT);
    OK(tsr_manager_free(manager));
}

TEST(ids_count_up_and_a_recycled_one_has_no_components) {
    Owners owners = {0};
    tsr_manager* manager = new_manager(&owners);
    OK(tsr_manager_reserve(manager, 300));
    for (int i = 0; i < 600; ++i) {
        CHECK(create_id(manager) == (size_t)i);
        OK(tsr_manager_add(manager, (size_t)i, OWNED, OWNER(i)));
    }
    OK(tsr_manager_destroy(manager, 2));
    OK(tsr_manager_destroy(manager, 500));
    CHECK(owners.alive == 598 && owners.last_destroyed == 500);
    const size_t invalid[] = {2, 600, HIGH_BIT + 1, SIZE_MAX};
    for (size_t i = 0; i < 4; ++i) {
        bool valid = true;
        OK(tsr_manager_is_valid(manager, invalid[i], &valid));
        CHECK(!valid);
    }
    CHECK(create_id(manager) == 500 && !has(manager, 500, OWNED));
    CHECK(create_id(manager) == 2);
    CHECK(create_id(manager) == 600);
    OK(tsr_manager_free(manager));
    CHECK(owners.alive == 0);
}

TEST(a_managers_registry_can_be_walked_and_written_through) {
    tsr_manager* manager = new_manager(NULL);
    for (int i = 0; i < 4; ++i) {
        OK(tsr_manager_add(manager, create_id(manager), INT, &i));
    }
    OK(tsr_manager_remove(manager, 1, INT));
    size_t visits = 0;
    for (size_t at = 0; tsr_manager_registry_next(manager, INT, at, &at) == TSR_OK; ++at) {
        void* value = NULL;
        OK(tsr_manager_registry_get(manager, INT, at, &value));
        *(int*)value += 100;
        ++visits;
    }
    size_t size = 0;
    OK(tsr_manager_registry_size(manager, INT, &size));
    CHECK(visits == 3 && size == 3 && *(int*)component(manager, 3, INT) == 103);
    OK(tsr_manager_free(manager));
}

TEST(a_clone_of_a_manager_is_deep) {
    Owners owners = {0};
    tsr_manager *manager = new_manager(&owners), *clone = NULL;
    OK(tsr_manager_add(manager, create_id(manager), OWNED, OWNER(1)));
    OK(tsr_manager_clone(manager, NULL, NULL, &clone));
    OK(tsr_manager_free(manager));
    CHECK(owners.alive == 1 && number_of(component(clone, 0, OWNED)) == 1);
    OK(tsr_manager_free(clone));
    CHECK(owners.alive == 0);
}

TEST(a_clone_reuses_tickets_in_the_same_order_although_a_type_has_no_values) {
    const tsr_type_desc desc = plain_type(sizeof(int), sizeof(int), TSR_LAYOUT_AUTO);
    const int number = 7;
    tsr_manager *manager = NULL, *clone = NULL;
    OK(tsr_manager_new(&desc, 1, NULL, &manager, NULL));
    OK(tsr_manager_add(manager, create_id(manager), 0, &number));
    OK(tsr_manager_add(manager, create_id(manager), 0, &number));
    OK(tsr_manager_remove(manager, 0, 0));
    OK(tsr_manager_remove(manager, 1, 0));
    OK(tsr_manager_clone(manager, NULL, NULL, &clone));
    size_t ticket = 0;
    OK(tsr_manager_add(clone, 0, 0, &number));
    CHECK(tsr_manager_ticket(clone, 0, 0, &ticket) == TSR_OK && ticket == 1);
    OK(tsr_manager_free(manager));
    OK(tsr_manager_free(clone));
}

/* A manager of a plain type and then of one whose destructor does `what`, with entity 0 of both. */
typedef struct Meddler {
    tsr_manager* manager;
    void (*what)(tsr_manager*);
    int destroyed;
} Meddler;

static void meddle(void* values, size_t count, void* data) {
    Meddler* meddler = data;
    (void)values;
    meddler->destroyed += (int)count;
    meddler->what(meddler->manager);
}

static tsr_manager* meddling(Meddler* meddler) {
    tsr_type_desc types[2];
    types[0] = types[1] = plain_type(sizeof(int), sizeof(int), TSR_LAYOUT_AUTO);
    types[1].destroy = meddle;
    types[1].user_data = meddler;
    void* slot = NULL;
    OK(tsr_manager_new(types, 2, NULL, &meddler->manager, NULL));
    OK(tsr_manager_add(meddler->manager, create_id(meddler->manager), 0, &meddler->destroyed));
    OK(tsr_manager_add_reserve(meddler->manager, 0, 1, &slot));
    return meddler->manager;
}

static void finds_it_dying(tsr_manager* manager) {
    tsr_manager* clone = NULL;
    void* slot = NULL;
    CHECK(has(manager, 0, 0) && !has(manager, 0, 1));
    CHECK(tsr_manager_destroy(manager, 0) == TSR_ERR_BUSY);
    CHECK(tsr_manager_remove(manager, 0, 0) == TSR_ERR_BUSY);
    CHECK(tsr_manager_add_reserve(manager, 0, 1, &slot) == TSR_ERR_BUSY);
    CHECK(tsr_manager_clone(manager, NULL, NULL, &clone) == TSR_ERR_BUSY);
    CHECK(tsr_manager_free(manager) == TSR_ERR_BUSY);
}

TEST(a_destructor_sees_the_plain_components_of_its_entity_and_cannot_change_it) {
    Meddler meddler = {NULL, finds_it_dying, 0};
    tsr_manager* manager = meddling(&meddler);
    OK(tsr_manager_add_commit(manager, 0, 1));
    OK(tsr_manager_destroy(manager, 0));
    CHECK(meddler.destroyed == 1 && create_id(manager) == 0 && !has(manager, 0, 0));
    OK(tsr_manager_free(manager));
}

static void destroys_it(tsr_manager* manager) {
    OK(tsr_manager_destroy(manager, 0));
    CHECK(create_id(manager) == 1);
}

static void does_nothing(tsr_manager* manager) {
    (void)manager;
}

TEST(an_id_is_not_reused_while_one_of_its_values_is_being_built_or_destroyed) {
    Meddler removed = {NULL, destroys_it, 0}, built = {NULL, does_nothing, 0};
    tsr_manager* manager = meddling(&removed);
    OK(tsr_manager_add_commit(manager, 0, 1));
    OK(tsr_manager_remove(manager, 0, 1));
    CHECK(removed.destroyed == 1 && create_id(manager) == 0);
    OK(tsr_manager_free(manager));

    manager = meddling(&built);
    destroys_it(manager);
    CHECK(tsr_manager_add_commit(manager, 0, 1) == TSR_ERR_STALE && built.destroyed == 1);
    CHECK(tsr_manager_add_commit(manager, 0, 1) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(create_id(manager) == 0);
    OK(tsr_manager_free(manager));
}

static void cannot_add(tsr_manager* manager) {
    size_t id = 0;
    void* slot = NULL;
    CHECK(tsr_manager_create(manager, &id) == TSR_ERR_BUSY);
    CHECK(tsr_manager_add_unset(manager, 1, 0, &slot) == TSR_ERR_BUSY);
}

TEST(a_manager_that_is_being_freed_refuses_creates_and_adds) {
    Meddler meddler = {NULL, cannot_add, 0};
    tsr_manager* manager = meddling(&meddler);
    CHECK(tsr_manager_add_commit(manager, 0, 1) == TSR_OK && create_id(manager) == 1);
    CHECK(tsr_manager_free(manager) == TSR_OK && meddler.destroyed == 1);
}

static tsr_status count_copy(void* to, const void* from, size_t count, void* copies) {
    (void)to;
    (void)from;
    *(size_t*)copies += count;
    return TSR_OK;
}

TEST(a_type_of_size_zero_fits_a_registry_and_a_manager) {
    size_t copies = 0;
    tsr_type_desc nothing = plain_type(0, 1, TSR_LAYOUT_AUTO);
    nothing.copy = count_copy;
    nothing.user_data = &copies;
    tsr_registry* registry = new_registry(nothing);
    CHECK(stored(registry, store(registry, NULL)) != NULL && copies == 1);
    OK(tsr_registry_free(registry));
    tsr_manager* manager = NULL;
    OK(tsr_manager_new(&nothing, 1, NULL, &manager, NULL));
    OK(tsr_manager_add(manager, create_id(manager), 0, NULL));
    CHECK(component(manager, 0, 0) != NULL && copies == 2);
    OK(tsr_manager_free(manager));
}
