#include "workloads/wide.hpp"
#include "contestants/flecs/adapter.hpp"

namespace bench {
namespace {

const Entries entries([] { enterWide<FlecsWorld, FlecsRun>(flecsRun); });

} // namespace
} // namespace bench
