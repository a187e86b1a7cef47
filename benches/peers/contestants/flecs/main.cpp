#include "contestants/flecs/adapter.hpp"
#include "workloads/frame.hpp"
#include "workloads/loops.hpp"
#include "workloads/operations.hpp"

namespace bench {
namespace {

const Entries entries([] {
    enterOperations<FlecsWorld>(flecsPlain);
    enter<AddRemoveTrial<FlecsSparseWorld, false>>("add-remove", flecsSparse);
    enterLoops<FlecsWorld, FlecsEach>(flecsEach);
    enterLoops<FlecsWorld, FlecsRun>(flecsRun);
    enter<HeavyTrial<FlecsWorld, FlecsEach>>("loop-heavy", flecsEach);
    enterFrames<FlecsWorld, FlecsEach>(flecsEach);
    enterFrames<FlecsWorld, FlecsRun>(flecsRun);
    enterFrames<FlecsSparseWorld, FlecsEach>(flecsSparse);
});

} // namespace
} // namespace bench
