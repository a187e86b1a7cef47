// Systems across shared objects, and without exceptions or RTTI.
// test-flags: -pthread -fno-exceptions -fno-rtti
#include <dlfcn.h>

#include "check.h"
#include "shared.hpp"

namespace {

const tessera::RegisterDynamicSystem<> queue({"queue"}, [](tessera::Commands& commands) {
    commands.spawn(1.5);
});

} // namespace

TEST(modules_share_a_default_system_and_keep_their_own_registrations) {
    void* plugin = dlopen("./extra.so", RTLD_NOW);
    CHECK(plugin != nullptr);
    const auto install =
        reinterpret_cast<tsr_entity (*)(tessera::World&)>(dlsym(plugin, "install"));
    CHECK(install != nullptr);
    tessera::World world;
    const tessera::Entity own = world.spawn(Counter{});
    const tessera::Entity bonus(install(world));
    CHECK(!tessera::World::isSystemRegistered("double") && world.addSystem("queue") &&
          world.update(1));
    CHECK(world.get<Counter>(own)->updates == 2 && world.getAs<Counter>(bonus)->updates == 2);
    CHECK(world.count<double>() == 1);
}
