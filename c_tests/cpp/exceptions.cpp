// Each exception reaches the call that caused it, and no other.
// test-flags: -pthread
#include <atomic>
#include <cstdlib>
#include <string>
#include <thread>

#include <tessera.hpp>

#include "check.h"

using tessera::Commands;
using tessera::Entity;
using tessera::Status;
using tessera::World;

namespace {

struct Thrown {};

struct Mine {
    int charge;
};

struct Plain {
    int number;
};

/// It has no move, and its copy throws while `fails` is set.
struct CopyOnly {
    static inline bool fails = false;
    static inline std::atomic<int> alive{0};

    CopyOnly() { ++alive; }
    CopyOnly(const CopyOnly& /*other*/) {
        if (fails) {
            throw Thrown();
        }
        ++alive;
    }
    ~CopyOnly() { --alive; }
};

/// A world in which removing a `Mine` throws, and whose allocator can be turned off.
struct Minefield {
    bool hasMemory = true;
    World world{options()};

    Minefield() {
        world.onRemove<Mine>([](Entity, Mine&) { throw Thrown(); });
    }

    tessera::WorldOptions options() {
        tessera::WorldOptions made;
        made.memory.user_data = &hasMemory;
        made.memory.allocate = [](size_t size, size_t alignment, void* has) {
            return *static_cast<bool*>(has)
                       ? ::operator new (size, std::align_val_t{alignment}, std::nothrow)
                       : nullptr;
        };
        made.memory.deallocate = [](void* memory, size_t, size_t alignment, void*) {
            ::operator delete (memory, std::align_val_t{alignment});
        };
        return made;
    }

    /// Causes an exception in a call that can only return a status.
    void tripFromC() {
        CHECK(tsr_world_destroy(world.native(), world.spawn(Mine{}).bits()) == TSR_ERR_CALLBACK);
    }

    template <class T>
    void observeFromC(tsr_hook_fn onAdd, tsr_hook_fn onRemove) {
        tsr_observer_desc desc{};
        desc.struct_size = sizeof desc;
        desc.on_add = onAdd;
        desc.on_remove = onRemove;
        desc.user_data = &world;
        tsr_observer observer = 0;
        CHECK(tsr_world_observe(world.native(), *world.useComponent<T>(), &desc, &observer) ==
              TSR_OK);
    }
};

tsr_status fail(tsr_world* /*world*/, tsr_entity /*entity*/, void* /*value*/, void* /*user*/) {
    return TSR_ERR_IO;
}

} // namespace

TEST(an_exception_is_thrown_though_an_earlier_command_lacked_memory) {
    Minefield field;
    World& world = field.world;
    CHECK(world.registerComponent<Plain>());
    const auto queue = [](Commands& commands, Entity mine) {
        CHECK(commands.emplace<Plain>(mine) && commands.destroy(mine));
    };

    Commands commands = world.makeCommands();
    queue(commands, world.spawn(Mine{}));
    field.hasMemory = false;
    CHECK_THROWS(Thrown, world.apply(commands));

    field.hasMemory = true;
    const Entity second = world.spawn(Mine{});
    tessera::ParallelSection section = world.beginParallel(1);
    Commands slice = section.commands(0);
    queue(slice, second);
    field.hasMemory = false;
    CHECK_THROWS(Thrown, section.end());

    field.hasMemory = true;
    world.spawn(Mine{});
    CHECK(world.addSystem<Mine>({"clear"}, [&](Commands& own, Entity mine, Mine&) {
        queue(own, mine);
        field.hasMemory = false;
    }));
    CHECK_THROWS(Thrown, world.update(1));
}

TEST(the_exception_of_a_c_call_reaches_no_later_call) {
    Minefield field;
    field.observeFromC<Plain>(fail, fail);
    field.observeFromC<std::string>(fail, nullptr);
    tsr_system_desc system{};
    system.struct_size = sizeof system;
    system.name = "fails";
    system.run = [](const tsr_pass*, void*) -> tsr_status { return TSR_ERR_IO; };
    CHECK(tsr_world_add_system(field.world.native(), &system, nullptr) == TSR_OK);
    World second = World::borrow(field.world.native());
    for (World* wrapper : {&field.world, &second}) {
        const auto tripped = [&]() -> World& {
            field.tripFromC();
            return *wrapper;
        };
        const Entity entity = tripped().spawn(Plain{});
        const Entity other = wrapper->create();
        CHECK(tripped().tryEmplace<std::string>(entity).status() == Status::Callback);
        CHECK(tripped().tryEmplace<Plain>(other, 1).status() == Status::Callback);
        CHECK(!tripped().remove<Plain>(entity) || !wrapper->has<Plain>(entity));
        CHECK(tripped().destroy(other));
        CHECK(tripped().clone(entity, wrapper->create()).status() == Status::Callback);
        CHECK(tripped().update(1).status() == Status::Callback);
        Commands commands = wrapper->makeCommands();
        commands.spawn(Plain{});
        CHECK(tripped().apply(commands).status() == Status::Callback);
        tessera::ParallelSection section = tripped().beginParallel(1);
        section.commands(0).spawn(Plain{});
        CHECK(section.end().status() == Status::Callback);
        CHECK(tripped().clear());
    }
}

TEST(a_call_inside_a_c_hook_leaves_the_outer_exception_alone) {
    Minefield field;
    field.observeFromC<Plain>(fail, nullptr);
    field.observeFromC<Mine>(nullptr, [](tsr_world*, tsr_entity, void*, void* world) -> tsr_status {
        CHECK(static_cast<World*>(world)->spawn(Plain{}));
        return TSR_OK;
    });
    CHECK_THROWS(Thrown, field.world.destroy(field.world.spawn(Mine{})));
    CHECK(field.world.count<Plain>() == 1);
}

TEST(a_destructor_that_catches_leaves_the_outer_exception_alone) {
    struct Sweeper {
        World* world;
        Entity mine;
        ~Sweeper() { CHECK_THROWS(Thrown, world->destroy(mine)); }
    };
    Minefield field;
    const Entity entity = field.world.spawn(Mine{});
    field.world.emplace<Sweeper>(entity, &field.world, field.world.spawn(Mine{}));
    CHECK_THROWS(Thrown, field.world.destroy(entity));
}

TEST(a_queued_copy_that_throws_skips_its_command) {
    World world;
    const Entity entity = world.create();
    Commands commands = world.makeCommands();
    commands.emplace<CopyOnly>(entity);
    commands.spawn(std::string(100, 'a'), CopyOnly());
    commands.emplace<Plain>(entity, 4);
    CopyOnly::fails = true;
    CHECK_THROWS(Thrown, world.apply(commands));
    CHECK(CopyOnly::alive == 0 && world.entityCount() == 1 && world.count<std::string>() == 0);
    CHECK(world.get<Plain>(entity)->number == 4 && world.commandTotals().skipped == 2);

    CopyOnly::fails = false;
    commands.emplace<CopyOnly>(entity);
    CHECK(world.apply(commands) && world.has<CopyOnly>(entity) && CopyOnly::alive == 1);
}

TEST(threads_that_record_through_c_each_get_a_status) {
    Minefield field;
    World& world = field.world;
    const tessera::TypeId type = *world.useComponent<CopyOnly>();
    const Entity entity = world.create();
    CopyOnly::fails = true;
    field.tripFromC();
    tsr_section section = 0;
    CHECK(tsr_world_begin_parallel(world.native(), 2, &section) == TSR_OK);
    const auto record = [&](size_t slice) {
        const CopyOnly value;
        tsr_pass pass;
        CHECK(tsr_world_slice(world.native(), section, slice, nullptr, 0, &pass) == TSR_OK);
        for (int round = 0; round < 2000; ++round) {
            CHECK(tsr_commands_add(pass.commands, entity.bits(), type, &value) == TSR_ERR_CALLBACK);
            CHECK(!world.destroy(entity));
        }
    };
    std::thread other(record, 1);
    record(0);
    other.join();
    CHECK(tsr_world_end_parallel(world.native(), section, true, nullptr) == TSR_OK);
    CHECK(world.count<CopyOnly>() == 0 && world.destroy(entity));
}
