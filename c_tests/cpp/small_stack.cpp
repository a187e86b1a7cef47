// Neither a large value nor a long chain of owners needs much stack.
// test-flags: -pthread -Wno-missing-field-initializers
// test-variant: optimised -O2
#include <pthread.h>

#include <memory>
#include <sstream>
#include <vector>

#include <tessera.hpp>

#include "check.h"

using tessera::Entity;
using tessera::GameObject;
using tessera::World;

namespace {

void onSmallStack(void (*body)()) {
    pthread_attr_t attributes;
    pthread_t thread;
    const auto run = [](void* work) -> void* {
        (*static_cast<void (**)()>(work))();
        return nullptr;
    };
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, 1 << 20) == 0);
    CHECK(pthread_create(&thread, &attributes, run, &body) == 0);
    CHECK(pthread_join(thread, nullptr) == 0 && pthread_attr_destroy(&attributes) == 0);
}

struct Terrain {
    int seed;
    unsigned char cells[2 << 20];
};

struct Eroded : Terrain {
    explicit Eroded(int given) {
        seed = given >= 0 ? given : throw given;
        cells[0] = 0;
    }
};

struct Territory {
    Terrain terrain;
    Entity ruler;
};

struct Leash {
    GameObject next;
};

struct Litter {
    std::vector<GameObject> young;

    Litter() = default;
    Litter(Litter&&) = default;
};

constexpr size_t chainLength = 30000;

GameObject makeChain(World& world) {
    GameObject head(world);
    for (size_t link = 1; link < chainLength; ++link) {
        GameObject owner(world);
        owner.emplace<Leash>(std::move(head));
        head = std::move(owner);
    }
    return head;
}

/// The system's allocator, which counts what it hands out and can be turned off.
struct Meter {
    size_t bytes = 0;
    size_t requests = 0;
    bool refuses = false;

    tessera::WorldOptions options() {
        tessera::WorldOptions made;
        made.memory.user_data = this;
        made.memory.allocate = [](size_t size, size_t alignment, void* self) -> void* {
            Meter& meter = *static_cast<Meter*>(self);
            ++meter.requests;
            meter.bytes += meter.refuses ? 0 : size;
            return meter.refuses ? nullptr : ::operator new (size, std::align_val_t{alignment});
        };
        made.memory.deallocate = [](void* memory, size_t size, size_t alignment, void* self) {
            static_cast<Meter*>(self)->bytes -= size;
            ::operator delete (memory, std::align_val_t{alignment});
        };
        return made;
    }
};

} // namespace

TEST(a_world_builds_a_large_value_off_the_stack) {
    onSmallStack([] {
        Meter meter;
        World world(meter.options());
        const Entity entity = world.create();
        const Terrain* terrain = world.emplace<Terrain>(entity, 1);
        CHECK(terrain != nullptr);
        world.emplace<Eroded>(entity, 1);
        const size_t before = meter.bytes;
        CHECK(world.replace<Terrain>(entity, 2) == terrain && terrain->seed == 2);
        CHECK(world.replace<Terrain>(entity, *terrain)->seed == 2);
        CHECK(world.replace<Terrain>(entity)->seed == 0);
        CHECK(world.replace<Eroded>(entity, 3)->seed == 3);
        CHECK_THROWS(int, world.replace<Eroded>(entity, -1));
        CHECK(meter.bytes == before);
        meter.refuses = true;
        CHECK(world.replace<Eroded>(entity, 4) == nullptr && world.get<Eroded>(entity)->seed == 3);

        meter.refuses = false;
        tessera::Commands commands = world.makeCommands();
        commands.emplace<Terrain>(commands.spawn(), 5);
        commands.spawn(*terrain);
        CHECK(world.spawn(*terrain) && world.apply(commands) && world.count<Terrain>() == 4);
        CHECK(world.emplaceSingleton<Terrain>(6)->seed == 6 && world.checksum());
    });
}

TEST(a_large_value_is_saved_and_merged_off_the_stack) {
    onSmallStack([] {
        World world;
        const Entity entity = world.create();
        CHECK(world.registerComponent<Territory>("Territory"));
        world.emplace<Territory>(entity)->ruler = entity;
        std::stringstream file;
        CHECK(world.save(file) && world.restore(world.snapshot()) && world.merge(file));
        world.each<Territory>([](Entity own, Territory& land) { CHECK(land.ruler == own); });
        CHECK(world.count<Territory>() == 2);
    });
}

TEST(the_containers_build_a_large_value_off_the_stack) {
    onSmallStack([] {
        tessera::ComponentManager<Terrain> manager;
        CHECK(manager.emplaceAt(0, 1)->seed == 1 && manager.emplaceAt(0, 2)->seed == 2);
        CHECK(manager.insertAt(2, *manager[0])->seed == 2 && manager.emplaceAt(1)->seed == 0);

        tessera::ComponentPool<Terrain, 2> pool;
        const Entity entity(0, 1);
        const std::unique_ptr<Terrain> terrain = std::make_unique<Terrain>();
        terrain->seed = 3;
        CHECK(pool.Insert(entity, *terrain)->get().seed == 3);
        CHECK(pool.Insert(entity, pool.Get(entity)->get())->get().seed == 3);
        CHECK(pool.Insert(Entity(1, 1), static_cast<Terrain&&>(*terrain))->get().seed == 3);
    });
}

TEST(a_long_chain_of_game_objects_ends_without_allocating) {
    onSmallStack([] {
        Meter meter;
        World world(meter.options());
        GameObject head = makeChain(world);
        CHECK(world.entityCount() == chainLength);
        const size_t requests = meter.requests;
        head = GameObject();
        CHECK(world.entityCount() == 0 && meter.requests == requests);
        CHECK(world.destroy(makeChain(world).release()) && world.entityCount() == 0);
    });
}

TEST(a_chain_ends_with_its_world) {
    onSmallStack([] {
        Meter meter;
        {
            World world(meter.options());
            // The head has the lowest index, so that it goes first.
            const Entity head = world.create();
            CHECK(world.emplace<Leash>(head, makeChain(world)) != nullptr);
        }
        CHECK(meter.bytes == 0);
    });
}

TEST(a_chain_whose_links_own_many_ends_too) {
    onSmallStack([] {
        World world;
        GameObject head(world);
        for (int link = 0; link < 3000; ++link) {
            Litter litter;
            for (int sibling = 0; sibling < 40; ++sibling) {
                litter.young.emplace_back(world);
            }
            litter.young.push_back(std::move(head));
            head = GameObject(world, world.spawn(std::move(litter)));
        }
        head = GameObject();
        CHECK(world.entityCount() == 0);
    });
}
