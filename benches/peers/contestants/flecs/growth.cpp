#include "workloads/growth.hpp"
#include "contestants/flecs/adapter.hpp"

namespace bench {
namespace {

// Ten thousand flecs worlds would take gigabytes.
constexpr std::size_t tinyThinning = 100;

const Entries entries([] { enterGrowth<FlecsWorld, tinyThinning>(flecsPlain); });

} // namespace
} // namespace bench
