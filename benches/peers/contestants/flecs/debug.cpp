#include "contestants/flecs/adapter.hpp"
#include "workloads/frame.hpp"

namespace bench {
namespace {

const Entries entries([] {
    enterDebugFrame<FlecsWorld, FlecsEach>(flecsEach);
    enterDebugFrame<FlecsWorld, FlecsRun>(flecsRun);
});

} // namespace
} // namespace bench
