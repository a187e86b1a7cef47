#include "workloads/growth.hpp"
#include "contestants/entt/adapter.hpp"

namespace bench {
namespace {

const Entries entries([] { enterGrowth<EnttWorld>(enttPlain); });

} // namespace
} // namespace bench
