// A plugin that has run parallel loops takes the library with it when it goes, and leaves nothing.
// test-link: plugins-only
#include <dlfcn.h>
#include <pthread.h>

#include "check.h"

namespace {

#ifdef _WIN32
constexpr const char* tessera = "libtessera.dll";
#else
constexpr const char* tessera = "libtessera.so";
#endif

/// Keys are handed out lowest first, so this rises with each one that leaks.
pthread_key_t firstFreeKey() {
    pthread_key_t key{};
    CHECK(pthread_key_create(&key, nullptr) == 0 && pthread_key_delete(key) == 0);
    return key;
}

bool isLoaded(const char* name) {
    void* library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    return library != nullptr && dlclose(library) == 0;
}

} // namespace

TEST(reloading_leaves_no_library_and_no_thread_key) {
    const pthread_key_t key = firstFreeKey();
    for (int round = 0; round < 5; ++round) {
        void* plugin = dlopen("./game.so", RTLD_NOW);
        CHECK(plugin != nullptr && isLoaded(tessera));
        reinterpret_cast<void (*)()>(dlsym(plugin, "play"))();
        CHECK(dlclose(plugin) == 0 && !isLoaded(tessera));
        CHECK(firstFreeKey() == key);
    }
}
