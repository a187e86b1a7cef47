// The game's code, as a library that the host can swap while it runs. It is built twice, as if it
// had been edited in between.
// test-variant: edited -DEDITED
#include <cstdio>
#include <string>

#define TESSERA_STRICT 1
#include <tessera.hpp>

#ifdef EDITED
constexpr int speed = 10;
constexpr const char* build = "edited";
#else
constexpr int speed = 1;
constexpr const char* build = "first";
#endif

struct Rocket {
    int height;
};

// Rockets are kept over a reload. They must be trivially copyable, and keep their size.
template <>
struct tessera::ComponentTraits<Rocket> {
    static constexpr const char* name = "Rocket";
    static constexpr bool persistent = true;
};

// Captions go with the library, and each build makes its own.
struct Caption {
    std::string text;
};

extern "C" __attribute__((visibility("default"))) tessera::Module start(tessera::World& world) {
    if (world.count<Rocket>() == 0) {
        world.spawn(Rocket{0});
    }
    world.each<tessera::With<Rocket>>([&](tessera::Entity rocket) {
        world.emplace<Caption>(rocket, std::string(build) + " build");
    });
    world
        .addSystem<Rocket, const Caption>({"climb"},
                                          [](Rocket& rocket, const Caption& caption) {
                                              rocket.height += speed;
                                              std::printf("%s: height %d\n", caption.text.c_str(),
                                                          rocket.height);
                                          })
        .throwIfFailed();
    return tessera::thisModule();
}
