#include "contestants/plain/adapter.hpp"
#include "workloads/loops.hpp"
#include "workloads/operations.hpp"

namespace bench {
namespace {

using Movers = Arrays<Position, Velocity>;

const Entries entries([] {
    enter<GetTrial<Arrays<Position>>>("get", plainArrays);
    enter<MoveTrial<Movers, ArrayLoop, Build::Uniform>>("loop-all", plainArrays);
    // How an entity was built makes no difference to an array.
    for (const char* row : {"loop-spawned", "loop-scattered", "loop-arranged"}) {
        enter<MoveTrial<Movers, ArrayLoop, Build::Spawned>>(row, plainArrays);
    }
    enter<RareTrial<Arrays<Light>, ArrayLoop>>("loop-rare", plainArrays);
});

} // namespace
} // namespace bench
