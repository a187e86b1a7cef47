// test-std: c++20
// A program as a solver of the lab writes it, with one function for each clause of the lab's text.
#include "entity_manager.h"
#include "pack.h"
#include "registry.h"

#include <cstdlib>
#include <iostream>
#include <memory>

#define CHECK(...) ((__VA_ARGS__) ? void() : fail(__LINE__, #__VA_ARGS__))

[[noreturn]] static void fail(int line, const char* text) {
    std::cerr << "main.cpp:" << line << ": " << text << '\n';
    std::exit(1);
}

struct Position {
    float x, y;
};

struct Health {
    int points;
};

// Counts what is done to it, so that complexity is checked without a clock.
struct Counted {
    static inline size_t copies = 0;
    static inline size_t moves = 0;
    Counted() = default;
    Counted(const Counted&) { ++copies; }
    Counted(Counted&&) noexcept { ++moves; }
};

constexpr size_t many = 100000;
constexpr size_t largest = std::numeric_limits<size_t>::max();

static void ticketsCountUpFromZero() {
    Registry<int> registry;
    static_assert(std::is_same_v<decltype(registry.store(1)), size_t>);
    for (size_t expected = 0; expected < 10; ++expected) {
        CHECK(registry.store(7) == expected);
    }
}

static void recycledTicketsComeBeforeNewOnes() {
    Registry<int> registry;
    for (int value = 0; value < 5; ++value) {
        registry.store(value);
    }
    registry.remove(1);
    registry.remove(3);
    CHECK(registry.store(30) == 3);
    CHECK(registry.store(10) == 1);
    CHECK(registry.store(50) == 5);
    CHECK(registry[1] == 10 && registry[2] == 2 && registry[3] == 30);
}

static void storeCopiesOrMovesOnceAndTouchesNothingElse() {
    Registry<Counted> registry;
    const Counted original;
    for (size_t i = 0; i < many; ++i) {
        registry.store(original);
        registry.store(Counted{});
    }
    for (size_t ticket = 0; ticket < many; ++ticket) {
        registry.remove(ticket);
    }
    CHECK(Counted::copies == many && Counted::moves == many);
    CHECK(registry.size() == many && registry.valid(2 * many - 1));
}

static void removeReleasesResources() {
    Registry<std::shared_ptr<int>> registry;
    const auto resource = std::make_shared<int>(1);
    const size_t ticket = registry.store(resource);
    CHECK(resource.use_count() == 2);
    registry.remove(ticket);
    CHECK(resource.use_count() == 1);
}

static void subscriptGivesTheStoredObject() {
    Registry<Health> registry;
    const Registry<Health>& reader = registry;
    static_assert(std::is_same_v<decltype(registry[0]), Health&>);
    static_assert(std::is_same_v<decltype(reader[0]), const Health&>);
    const size_t ticket = registry.store(Health{3});
    registry[ticket].points += 1;
    CHECK(reader[ticket].points == 4 && &reader[ticket] == &registry[ticket]);
}

static void validMeansExistingAndActive() {
    Registry<int> registry;
    CHECK(!registry.valid(0));
    registry.store(1);
    CHECK(registry.valid(0) && !registry.valid(1) && !registry.valid(largest));
    registry.remove(0);
    CHECK(!registry.valid(0));
    registry.store(2);
    CHECK(registry.valid(0));
}

static void sizeCountsActiveObjects() {
    Registry<int> registry;
    registry.reserve(100);
    CHECK(registry.size() == 0 && !registry.valid(0));
    registry.store(1);
    registry.store(2);
    CHECK(registry.size() == 2);
    registry.remove(0);
    CHECK(registry.size() == 1);
}

static void entityIdsCountUpWithoutBound() {
    static_assert(std::is_same_v<EntityID, size_t>);
    EntityManager<int> manager;
    for (EntityID expected = 0; expected < many; ++expected) {
        CHECK(manager.createEntity() == expected);
    }
}

static void recycledIdsComeFirstAndHaveNoComponents() {
    EntityManager<Position, Health> manager;
    for (int i = 0; i < 4; ++i) {
        manager.addComponent(manager.createEntity(), Health{i});
    }
    manager.removeEntity(0);
    manager.removeEntity(2);
    CHECK(manager.createEntity() == 2);
    CHECK(manager.createEntity() == 0);
    CHECK(manager.createEntity() == 4);
    CHECK(!manager.hasComponent<Health>(0) && !manager.hasComponent<Health>(2));
    CHECK(manager.getComponent<Health>(3).points == 3);
}

static void validEntityTakesAnyId() {
    EntityManager<int> manager;
    CHECK(!manager.validEntity(0) && !manager.validEntity(largest));
    const EntityID id = manager.createEntity();
    CHECK(manager.validEntity(id) && !manager.validEntity(id + 1));
    manager.removeEntity(id);
    CHECK(!manager.validEntity(id));
    manager.createEntity();
    CHECK(manager.validEntity(id));
}

static void componentsBelongToOneEntityAndOneType() {
    EntityManager<Position, Health> manager;
    const EntityID first = manager.createEntity();
    const EntityID second = manager.createEntity();
    manager.addComponent(second, Health{2});
    manager.addComponent(first, Health{1});
    manager.addComponent(first, Position{3, 4});
    CHECK(manager.hasComponent<Position>(first) && !manager.hasComponent<Position>(second));

    static_assert(std::is_same_v<decltype(manager.getComponent<Health>(first)), Health&>);
    manager.getComponent<Health>(first).points = 10;
    CHECK(manager.getComponent<Health>(first).points == 10);
    CHECK(manager.getComponent<Health>(second).points == 2);

    manager.removeComponent<Health>(first);
    CHECK(!manager.hasComponent<Health>(first) && manager.getComponent<Position>(first).y == 4);
}

static void addComponentForwardsPerfectly() {
    EntityManager<Counted> manager;
    Counted::copies = Counted::moves = 0;
    Counted original;
    manager.addComponent(manager.createEntity(), original);
    CHECK(Counted::copies == 1 && Counted::moves == 0);
    manager.addComponent(manager.createEntity(), std::move(original));
    CHECK(Counted::copies == 1 && Counted::moves == 1);
}

static void printTheExample() {
    EntityManager<int, float, bool> manager;
    const EntityID id = manager.createEntity();
    manager.addComponent(id, 5);
    for (const bool present : {manager.hasComponent<int>(id), manager.hasComponent<float>(id),
                               manager.hasComponent<bool>(id)}) {
        std::cout << present << '\n';
    }
    std::cout << manager.getComponent<int>(id) << '\n';
}

int main() {
    ticketsCountUpFromZero();
    recycledTicketsComeBeforeNewOnes();
    storeCopiesOrMovesOnceAndTouchesNothingElse();
    removeReleasesResources();
    subscriptGivesTheStoredObject();
    validMeansExistingAndActive();
    sizeCountsActiveObjects();
    entityIdsCountUpWithoutBound();
    recycledIdsComeFirstAndHaveNoComponents();
    validEntityTakesAnyId();
    componentsBelongToOneEntityAndOneType();
    addComponentForwardsPerfectly();
    printTheExample();
}
