// test-variant: ndebug -DNDEBUG -O2 -fno-exceptions -fno-rtti
#include "entity_manager.h"

#include <cstdint>

#include "check.h"

struct Armour {
    int points;
};

namespace {

// Ticket 0 is live and ticket 1 is dead.
Registry<Armour> registry() {
    Registry<Armour> made;
    made.store({1});
    made.remove(made.store({2}));
    return made;
}

// Entity 0 has armour, entity 1 is dead, and entities 2 to 42 have nothing.
EntityManager<int, Armour> manager() {
    EntityManager<int, Armour> made;
    while (made.createEntity() < 42) {
    }
    made.addComponent(0, Armour{1});
    made.addComponent(1, Armour{2});
    made.removeEntity(1);
    return made;
}

constexpr size_t zeroIfTruncated = HIGH_BIT;

} // namespace

TEST(correct_calls_do_not_stop) {
    CHECK(registry()[0].points == 1 && manager().getComponent<Armour>(0).points == 1);
}

DEATH_TEST(reading_a_dead_ticket, "ticket 1") {
    registry()[1];
}

DEATH_TEST(reading_a_const_empty_registry, "ticket 0") {
    const Registry<Armour> empty;
    empty[0];
}

DEATH_TEST(reading_a_ticket_past_32_bits, "ticket 4294967296") {
    registry()[zeroIfTruncated];
}

DEATH_TEST(removing_a_ticket_twice, "ticket 1") {
    registry().remove(1);
}

DEATH_TEST(removing_a_ticket_past_32_bits, "ticket 4294967296") {
    registry().remove(zeroIfTruncated);
}

DEATH_TEST(getting_a_missing_component, "entity 42...Armour") {
    manager().getComponent<Armour>(42);
}

DEATH_TEST(getting_a_missing_component_of_a_const_manager, "entity 42...Armour") {
    const auto reader = manager();
    reader.getComponent<Armour>(42);
}

DEATH_TEST(removing_a_missing_component, "entity 42...Armour") {
    manager().removeComponent<Armour>(42);
}

DEATH_TEST(asking_for_the_ticket_of_a_missing_component, "entity 42...Armour") {
    manager().componentTicket<Armour>(42);
}

DEATH_TEST(adding_a_component_twice, "entity 0...already...Armour") {
    manager().addComponent(0, Armour{3});
}

DEATH_TEST(adding_to_a_dead_entity, "entity 1 ") {
    manager().addComponent(1, 5);
}

DEATH_TEST(asking_whether_a_dead_entity_has_a_component, "entity 1 ") {
    manager().hasComponent<Armour>(1);
}

DEATH_TEST(getting_from_an_entity_past_32_bits, "entity 4294967296") {
    manager().getComponent<Armour>(zeroIfTruncated);
}

DEATH_TEST(getting_from_a_manager_that_was_never_used, "entity 0 ") {
    EntityManager<int>().getComponent<int>(0);
}

DEATH_TEST(removing_an_entity_twice, "entity 1 ") {
    manager().removeEntity(1);
}

DEATH_TEST(removing_the_largest_id, "entity 18446744073709551615") {
    manager().removeEntity(SIZE_MAX);
}

DEATH_TEST(reading_a_dead_ticket_of_a_managers_registry, "ticket 1") {
    manager().getRegistry<Armour>()[1];
}

DEATH_TEST(a_run_time_index_past_the_list, "no such component type") {
    manager().hasComponent(0, 2);
}

DEATH_TEST(a_run_time_index_past_32_bits, "no such component type") {
    manager().getComponent(0, zeroIfTruncated);
}
