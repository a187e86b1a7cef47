#include "workloads/wide.hpp"
#include "contestants/entt/adapter.hpp"

namespace bench {
namespace {

const Entries entries([] {
    enterWide<EnttWideWorld, EnttView>(enttView);
    enterWideFrames<EnttWideWorld, EnttGroup>(enttGroup);
});

} // namespace
} // namespace bench
