#include "contestants/entt/adapter.hpp"
#include "workloads/frame.hpp"
#include "workloads/loops.hpp"
#include "workloads/operations.hpp"

namespace bench {
namespace {

const Entries entries([] {
    enterOperations<EnttRegistryWorld>(enttRegistry);
    enterOperations<EnttWorld>(enttStorage);
    enterLoops<EnttWorld, EnttView>(enttView);
    enterLoops<EnttWorld, EnttGroup>(enttGroup);
    enterFrames<EnttWorld, EnttView>(enttView);
    enterFrames<EnttWorld, EnttGroup>(enttGroup);
});

} // namespace
} // namespace bench
