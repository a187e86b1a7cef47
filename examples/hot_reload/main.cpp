// A host that swaps the game's code while the world keeps its state.
#include <dlfcn.h>

#include <cstdio>

#define TESSERA_STRICT 1
#include <tessera.hpp>

int main() {
    tessera::World world;
    for (const char* path : {"./game.so", "./game-edited.so"}) {
        void* library = dlopen(path, RTLD_NOW);
        void* start = library != nullptr ? dlsym(library, "start") : nullptr;
        if (start == nullptr) {
            std::fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        const tessera::Module game =
            reinterpret_cast<tessera::Module (*)(tessera::World&)>(start)(world);

        for (int frame = 0; frame < 3; ++frame) {
            world.update(1.f / 60).throwIfFailed();
        }

        world.detachModule(game).throwIfFailed();
        dlclose(library);
        std::printf("unloaded %s, with %zu entity kept\n", path, world.entityCount());
    }
}
