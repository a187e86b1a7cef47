// test-variant: lean -fno-rtti
#include "../shared.hpp"

// From here on, GCC spells the default argument out.
static_assert(sizeof(Ring<int, 8>) != 0);

template <class T>
static bool add(tessera::World& world, tessera::Entity entity) {
    return !world.has<T>(entity) && world.emplace<T>(entity) != nullptr;
}

extern "C" __attribute__((visibility("default"))) void describe(Plugin* plugin) {
    *plugin = {&add<Ring<int>>, &add<Flag<1U>>, &add<Lookalike>, &addPrivateTypes};
}
