// Command buffers, parallel loops and sections.
// test-flags: -pthread
#include <atomic>
#include <cstdint>
#include <memory>
#include <ostream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "world_values.hpp"

using tessera::Commands;
using tessera::Execution;
using tessera::Task;

namespace {

struct Cell {
    std::uint32_t seed;
};
struct Offspring : Cell {
    std::uint32_t born;
};
struct Marked {};
struct Unwritable {
    int value;
    void Serialize(std::ostream& /*out*/) const { throw std::range_error(std::to_string(value)); }
};
struct Unique {
    std::unique_ptr<int> number;
};

template <std::size_t Alignment>
struct alignas(Alignment) Aligned {
    Aligned() noexcept { CHECK(reinterpret_cast<std::uintptr_t>(this) % Alignment == 0); }
    Aligned(const Aligned& /*other*/) noexcept : Aligned() {}
};

struct Fragile {
    Fragile() = default;
    Fragile(Fragile&&) noexcept = default;
    Fragile(const Fragile& /*other*/) { throw std::runtime_error("expected"); }
};

void fill(World& world, std::uint32_t count) {
    for (std::uint32_t number = 0; number < count; ++number) {
        world.spawn(Cell{number});
    }
}

/// Each thread takes its share of the tasks backwards.
void runOnThreads(std::size_t count, Task task) {
    std::thread other([=] {
        for (std::size_t number = count; number-- > count / 2;) {
            task(number);
        }
    });
    for (std::size_t number = count / 2; number-- > 0;) {
        task(number);
    }
    other.join();
}

std::uint64_t simulate(World& world) {
    fill(world, 600);
    CHECK((world.registerChildClass<Cell, Offspring>()));
    world.addSystem<Cell>(
        {"live", 0, 0, Execution::Parallel}, [](Commands& commands, Entity entity, Cell& cell) {
            cell.seed = cell.seed * 1664525U + 1013904223U + entity.index();
            const std::uint32_t fate = cell.seed >> 24;
            if (fate < 4) {
                commands.destroy(entity);
                commands.emplace<Marked>(commands.spawn(Offspring{{cell.seed}, fate}));
            } else if (fate < 6) {
                commands.emplace<Unique>(entity, std::make_unique<int>(static_cast<int>(fate)));
            } else if (fate < 9) {
                commands.remove<Unique>(entity);
            }
        });
    for (int frame = 0; frame < 1000; ++frame) {
        CHECK(world.update(0.016F));
    }
    std::uint64_t sum = world.commandTotals().skipped;
    world.each<tessera::Optional<Unique>>([&](Entity entity, const Unique* unique) {
        sum = sum * 31 + entity.bits() + world.getAs<Cell>(entity)->seed;
        sum += unique != nullptr ? static_cast<std::uint64_t>(*unique->number) : 0;
    });
    CHECK(world.entityCount() == 600 && world.count<Marked>() > 500 && world.count<Unique>() > 0);
    return sum;
}

std::atomic<int> livingWorkers{0};

struct WorkerMark {
    WorkerMark() noexcept { ++livingWorkers; }
    ~WorkerMark() { --livingWorkers; }
};

} // namespace

template <>
struct tessera::ComponentTraits<Fragile> {
    static constexpr bool copyable = false;
};

TEST(an_add_queued_after_a_destroy_is_skipped_and_its_value_destroyed_once) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity doomed = world.create();
        const Entity kept = world.create();
        Commands commands = world.makeCommands();
        CHECK(commands.destroy(doomed) && commands.emplace<T>(doomed, 1));
        CHECK(commands.emplace<T>(kept, 2) && commands.emplace<T>(kept, 3) &&
              commands.spawn(T{4}).bits() != 0);
        CHECK(commands.size() == 5 && world.count<T>() == 0);
        const tessera::CommandReport report = *world.apply(commands);
        CHECK(report.applied == 3 && report.skipped == 2 && commands.size() == 0);
        CHECK(world.get<T>(kept)->value() == 2 && world.count<T>() == 2);
        CHECK(liveOwners == (std::is_trivially_copyable_v<T> ? 0 : 2));
    });
}

TEST(queued_values_are_aligned) {
    World world;
    Commands commands = world.makeCommands();
    for (int i = 0; i < 20; ++i) {
        commands.spawn('x', Aligned<64>(), Aligned<4096>());
    }
    CHECK(world.apply(commands)->applied == 20 && world.count<Aligned<4096>>() == 20);
}

TEST(a_stand_in_means_its_entity_only_in_its_own_round_of_its_own_buffer) {
    World world;
    const Entity root = world.create();
    Commands commands = world.makeCommands();
    Commands other = world.makeCommands();
    const Entity standIn = commands.spawn(Cell{1});
    commands.setParent(standIn, root);
    commands.setParent(commands.spawn(), standIn);
    commands.disable<Cell>(standIn);
    CHECK(!world.isValid(standIn) && world.apply(commands)->applied == 5);
    const Entity child = world.firstChild(root);
    CHECK(world.has<Cell>(child) && !world.isEnabled<Cell>(child) && world.firstChild(child));
    for (Commands* stranger : {&commands, &other}) {
        stranger->spawn();
        stranger->destroy(standIn);
        stranger->setParent(child, standIn);
        CHECK(world.apply(*stranger)->skipped == 2 && world.parent(child) == root);
    }
}

TEST(a_throwing_value_records_nothing_and_a_throwing_hook_stops_nothing) {
    World world;
    Commands commands = world.makeCommands();
    const Fragile fragile;
    CHECK_THROWS(std::runtime_error, commands.spawn(Owner<Layout::Auto>(1), fragile));
    CHECK(commands.size() == 0 && liveOwners == 0);
    world.onAdd<Cell>([&](Entity entity, Cell&) {
        CHECK(commands.emplace<Marked>(entity));
        throw std::runtime_error("expected");
    });
    commands.spawn(Cell{1});
    commands.spawn(Cell{2});
    CHECK_THROWS(std::runtime_error, world.apply(commands));
    CHECK(world.count<Cell>() == 2 && world.apply(commands)->applied == 2);
}

TEST(a_buffer_belongs_to_one_world_and_may_outlive_it) {
    Commands commands;
    {
        World world;
        World other;
        commands = world.makeCommands();
        commands.spawn(Owner<Layout::Auto>(1));
        CHECK(other.apply(commands).status() == Status::Mismatch && liveOwners == 1);
    }
    CHECK(liveOwners == 0 && !commands.destroy(Entity()));
}

TEST(a_thousand_frames_end_the_same_on_any_threads) {
    World single;
    World several;
    World hosted;
    CHECK(single.setThreadCount(1) && several.setThreadCount(4) &&
          hosted.setExecutor(runOnThreads));
    const std::uint64_t expected = simulate(single);
    CHECK(simulate(several) == expected && simulate(hosted) == expected);
}

TEST(a_parallel_loop_visits_each_match_once_and_refuses_changes) {
    forTypes<Plain<Layout::Auto>, Plain<Layout::Pooled>, Plain<Layout::Packed>>(
        [](World& world, auto named) {
            using T = TYPE_OF(named);
            world.setThreadCount(3);
            for (int number = 0; number < 5000; ++number) {
                number % 3 == 0 ? world.spawn(T{0}, Marked{}) : world.spawn(T{0});
            }
            auto query = world.query<T, tessera::Without<Marked>>();
            CHECK(query.eachParallel([&](Entity entity, T& value) {
                ++value.number;
                CHECK(world.get<T>(entity) == &value && !world.destroy(entity) && !world.create());
                CHECK(world.tryEmplace<Cell>(entity).status() == Status::Busy);
                CHECK(world.eachParallel<T>([](T&) {}).status() == Status::Busy);
            }));
            world.each<T>([&](Entity entity, T& value) {
                CHECK(value.number == (world.has<Marked>(entity) ? 0 : 1));
            });
        });
}

TEST(the_lowest_entitys_exception_reaches_the_caller_and_commands_are_discarded) {
    World world;
    world.setThreadCount(4);
    fill(world, 5000);
    world.addSystem<Cell>({"thrower", 0, 0, Execution::Parallel},
                          [](Commands& commands, Cell& cell) {
                              commands.spawn(Unique{std::make_unique<int>(1)});
                              if (cell.seed % 1000 == 999) {
                                  throw std::runtime_error(std::to_string(cell.seed));
                              }
                          });
    std::string caught;
    try {
        world.update(1);
    } catch (const std::runtime_error& error) {
        caught = error.what();
    }
    CHECK(caught == "999" && world.entityCount() == 5000);
    CHECK(world.removeSystem("thrower") && world.update(1) && world.create());
    CHECK(world.eachParallel<Cell>([](Cell&) {})->applied == 0);
}

TEST(a_host_runs_the_slices_of_its_own_section) {
    World world;
    fill(world, 1000);
    const auto query = world.query<Cell>();
    tessera::ParallelSection section = world.beginParallel(7);
    CHECK(section && !world.create() && world.update(1).status() == Status::Busy);
    CHECK(world.beginParallel(2).status() == Status::Busy);
    std::vector<std::thread> threads;
    for (std::size_t slice = section.sliceCount(); slice-- > 0;) {
        threads.emplace_back([&, slice] {
            CHECK(query.eachInSlice(section, slice, [](Commands& commands, Cell& cell) {
                commands.spawn(Offspring{{0}, cell.seed});
            }));
        });
    }
    for (std::thread& thread : threads) {
        thread.join();
    }
    CHECK(query.eachInSlice(section, 7, [](Cell&) {}).status() == Status::OutOfRange);
    std::vector<std::uint32_t> born;
    world.each<Cell>([&](Cell& cell) { born.push_back(cell.seed); });
    CHECK(section.end()->applied == 1000 && section.end().status() == Status::Stale);
    std::size_t at = 0;
    world.each<Offspring>([&](Offspring& offspring) { CHECK(offspring.born == born[at++]); });
    CHECK(at == 1000);
}

TEST(a_section_that_is_not_ended_discards_its_commands) {
    World world;
    world.addSystem({"host"}, [&] {
        CHECK(world.beginParallel(2).commands(1).spawn(Owner<Layout::Auto>(1)).bits() != 0);
    });
    CHECK(world.update(1) && world.entityCount() == 0 && liveOwners == 0);
    world.onAdd<Cell>(
        [&](Entity, Cell&) { CHECK(world.beginParallel(2).status() == Status::Busy); });
    CHECK(world.spawn(Cell{}));
}

TEST(every_slice_runs_once_whatever_the_executor_does) {
    World world;
    fill(world, 1000);
    world.setExecutor([](std::size_t count, Task task) {
        task(1);
        task(1);
        task(count);
    });
    int visits = 0;
    CHECK(world.eachParallel<Cell>([&](Cell&) { ++visits; }) && visits == 1000);
    world.setExecutor([](std::size_t, Task) { throw std::runtime_error("expected"); });
    CHECK_THROWS(std::runtime_error, world.eachParallel<Cell>([](Cell&) {}));
    CHECK(world.resetExecutor() && world.eachParallel<Cell>([](Cell&) {}));
}

TEST(the_worlds_threads_have_ended_when_it_is_gone) {
    {
        World world;
        fill(world, 1000);
        CHECK(world.setThreadCount(2) && world.setThreadCount(5000).status() == Status::Limit);
        const std::thread::id caller = std::this_thread::get_id();
        world.eachParallel<Cell>([&](Cell&) {
            if (std::this_thread::get_id() != caller) {
                thread_local const WorkerMark mark;
            }
            while (livingWorkers == 0) {
                std::this_thread::yield();
            }
        });
        CHECK(livingWorkers == 1);
    }
    CHECK(livingWorkers == 0);
}

TEST(the_hosts_allocator_is_called_by_one_thread_at_a_time) {
    HostMemory memory;
    {
        World world({0, memory.callbacks(), 1});
        world.setThreadCount(4);
        fill(world, 20000);
        const auto report =
            world.eachParallel<Cell>([](Commands& commands, Entity entity, Cell& cell) {
                commands.emplace<Offspring>(entity, cell, 1U);
            });
        CHECK(report->applied == 20000);
    }
    CHECK(memory.liveBytes == 0);
}

TEST(a_serializer_may_throw_on_several_threads_at_once) {
    World world;
    world.spawn(Unwritable{1});
    std::atomic<int> thrown{0};
    const auto fail = [&] {
        for (int round = 0; round < 5000; ++round) {
            try {
                CHECK(world.checksum().outcome().status() == Status::Callback);
            } catch (const std::range_error&) {
                ++thrown;
            }
        }
    };
    std::thread other(fail);
    fail();
    other.join();
    CHECK(thrown > 0);
    CHECK_THROWS(std::range_error, world.checksum());
}

TEST(references_and_game_objects_may_go_in_a_parallel_loop) {
    struct Holder {
        tessera::Reference<Cell> dead;
        tessera::GameObject owned;
    };
    HostMemory memory;
    {
        World world(memory.options());
        world.setThreadCount(4);
        for (int at = 0; at < 5000; ++at) {
            const Entity target = world.spawn(Cell{});
            world.spawn(Holder{world.reference<Cell>(target), tessera::GameObject(world)});
            world.destroy(target);
        }
        const auto report = world.eachParallel<Holder>([](Commands& commands, Holder& holder) {
            commands.destroy(holder.owned);
            holder = {};
        });
        CHECK(report->applied == 5000 && world.entityCount() == 5000);
    }
    CHECK(memory.liveBytes == 0);
}

TEST(slices_may_share_a_query_that_is_not_const) {
    World world;
    world.setThreadCount(4);
    fill(world, 500);
    tessera::Query<const Cell> neighbours = world.query<const Cell>();
    std::atomic<int> pairs{0};
    CHECK(world.eachParallel<const Cell>(
        [&](const Cell& /*cell*/) { neighbours.each([&](const Cell& /*other*/) { ++pairs; }); }));
    CHECK(pairs == 500 * 500);
}
