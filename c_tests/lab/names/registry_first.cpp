#include "registry.h"

Registry<int> registryFromAnotherFile() {
    Registry<int> registry;
    [[maybe_unused]] const size_t ticket = registry.store(7);
    assert(ticket == 0);
    return registry;
}

#include "pack.h"

#include "entity_manager.h"

static_assert(std::is_same_v<EntityID, size_t>);
