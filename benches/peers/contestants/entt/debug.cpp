#include "contestants/entt/adapter.hpp"
#include "workloads/frame.hpp"

namespace bench {
namespace {

const Entries entries([] {
    enterDebugFrame<EnttWorld, EnttView>(enttView);
    enterDebugFrame<EnttWorld, EnttGroup>(enttGroup);
});

} // namespace
} // namespace bench
