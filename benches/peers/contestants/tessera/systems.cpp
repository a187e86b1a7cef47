#include "workloads/systems.hpp"
#include "contestants/tessera/adapter.hpp"

namespace bench {
namespace {

struct ScheduledWorld : TesseraWorld {
    template <class... Ts, class Body>
    void addSystem(const std::string& name, Body body) {
        world.addSystem<Ts...>({name.c_str(), 0, 0.F}, body);
    }

    void update(float dt) { world.update(dt); }
};

template <Owns owns, class... Ts>
class TesseraParallel : TesseraEach<owns, Ts...> {
public:
    using TesseraEach<owns, Ts...>::TesseraEach;

    template <class Body>
    void each(Body body) {
        this->world->template eachParallel<Ts...>(body);
    }
};

const Entries entries([] {
    enterSystems<ScheduledWorld>(tesseraEach);
    enter<ParallelTrial<TesseraWorld, TesseraParallel>>("parallel-loop", tesseraEach);
    enter<ParallelTrial<TesseraWorld, TesseraEach>>("parallel-loop",
                                                    {"one thread", Side::Reference});
});

} // namespace
} // namespace bench
