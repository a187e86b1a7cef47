#include "workloads/systems.hpp"
#include "contestants/flecs/adapter.hpp"

#include <thread>

namespace bench {
namespace {

struct ScheduledWorld : FlecsWorld {
    template <class... Ts, class Body>
    void addSystem(const std::string& name, Body body) {
        world.system<Ts...>(name.c_str()).each(body);
    }

    void update(float dt) { world.progress(dt); }
};

// flecs shares out the work of systems only.
template <Owns, class... Ts>
class ThreadedSystem {
public:
    explicit ThreadedSystem(FlecsWorld& owner) : world(&owner.world) {
        world->set_threads(static_cast<int>(std::thread::hardware_concurrency()));
        world->system<Ts...>().multi_threaded().each(Steer{});
    }

    void each(Steer /*body*/) { world->progress(timeStep); }

private:
    flecs::world* world;
};

const Entries entries([] {
    enterSystems<ScheduledWorld>(flecsPlain);
    enter<ParallelTrial<FlecsWorld, ThreadedSystem>>("parallel-loop", flecsPlain);
});

} // namespace
} // namespace bench
