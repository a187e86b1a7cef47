// The library is linked statically, so that the linker can send its allocations through this file.
// test-link: static
// test-link-flags: -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign
#include "entity_manager.h"

#include <cerrno>
#include <cstdint>
#include <new>

#include "check.h"
#include "lab_values.hpp"

namespace {

int allocationsLeft = -1;

bool mayAllocate() {
    return allocationsLeft < 0 || allocationsLeft-- > 0;
}

// Fails the call's first allocation, then its second, until it succeeds. Returns how many failed.
template <class Call, class Verify>
int failEachAllocation(Call call, Verify verifyUnchanged) {
    for (int failures = 0;; ++failures) {
        allocationsLeft = failures;
        const bool threw = check_throws<std::bad_alloc>(call);
        allocationsLeft = -1;
        if (!threw) {
            return failures;
        }
        verifyUnchanged();
    }
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {
void* __real_malloc(size_t size);
void* __real_calloc(size_t count, size_t size);
void* __real_realloc(void* block, size_t size);
int __real_posix_memalign(void** block, size_t alignment, size_t size);

void* __wrap_malloc(size_t size) {
    return mayAllocate() ? __real_malloc(size) : nullptr;
}
void* __wrap_calloc(size_t count, size_t size) {
    return mayAllocate() ? __real_calloc(count, size) : nullptr;
}
void* __wrap_realloc(void* block, size_t size) {
    return mayAllocate() ? __real_realloc(block, size) : nullptr;
}
int __wrap_posix_memalign(void** block, size_t alignment, size_t size) {
    return mayAllocate() ? __real_posix_memalign(block, alignment, size) : ENOMEM;
}
}
// NOLINTEND(bugprone-reserved-identifier)

TEST(a_failed_store_or_copy_throws_and_changes_nothing) {
    Registry<Tracked> registry;
    int failures = 0;
    for (size_t ticket = 0; ticket < 600; ++ticket) {
        failures += failEachAllocation(
            [&] { CHECK(registry.store(Tracked(1)) == ticket); },
            [&] { CHECK(registry.size() == ticket && !registry.valid(ticket)); });
    }
    CHECK(failures > 2 && Tracked::alive == 600);

    Registry<Tracked> copy;
    CHECK(failEachAllocation([&] { copy = registry; }, [] { CHECK(Tracked::alive == 600); }) > 0);
    CHECK(copy.size() == 600);
}

TEST(a_failed_create_add_or_copy_throws_and_changes_nothing) {
    EntityManager<int, Tracked> manager;
    int createFailures = 0;
    int addFailures = 0;
    for (EntityID id = 0; id < 600; ++id) {
        createFailures += failEachAllocation([&] { CHECK(manager.createEntity() == id); },
                                             [&] { CHECK(!manager.validEntity(id)); });
        addFailures += failEachAllocation([&] { manager.addComponent(id, Tracked(1)); },
                                          [&] { CHECK(!manager.hasComponent<Tracked>(id)); });
        CHECK(manager.componentTicket<Tracked>(id) == id);
    }
    CHECK(createFailures > 2 && addFailures > 2 && Tracked::alive == 600);

    decltype(manager) copy;
    CHECK(failEachAllocation([&] { copy = manager; }, [] { CHECK(Tracked::alive == 600); }) > 0);
    CHECK(copy.entityCount() == 600);
}

TEST(after_reserve_storing_creating_and_removing_allocate_nothing) {
    Registry<int> registry;
    EntityManager<int> manager;
    registry.reserve(1000);
    manager.reserve(1000);
    allocationsLeft = 0;
    for (int value = 0; value < 1000; ++value) {
        registry.store(value);
        manager.createEntity();
    }
    for (size_t number = 0; number < 1000; ++number) {
        registry.remove(number);
        manager.removeEntity(number);
    }
    CHECK(allocationsLeft == 0);
    allocationsLeft = -1;
}

TEST(an_impossible_reserve_throws_and_loses_nothing) {
    Registry<int> registry;
    registry.store(1);
    CHECK_THROWS(std::bad_alloc, registry.reserve(SIZE_MAX));
    CHECK(registry[0] == 1 && registry.store(2) == 1);

    EntityManager<int> manager;
    manager.createEntity();
    CHECK_THROWS(std::bad_alloc, manager.reserve(SIZE_MAX));
    CHECK(manager.validEntity(0) && manager.createEntity() == 1);
}
