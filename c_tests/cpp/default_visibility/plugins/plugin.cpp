#include "../shared.hpp"

static void install(tessera::World& world, tessera::Entity entity) {
    world.addSystem<Sink>({"theirs"}).throwIfFailed();
    tessera::Commands commands = world.makeCommands();
    commands.emplace<Note>(entity);
    world.apply(commands).throwIfFailed();
}

extern "C" void describe(Plugin* plugin) {
    *plugin = {tessera::thisModule(), &countDepths, &install};
}
