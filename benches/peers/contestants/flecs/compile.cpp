#include "workloads/compile.hpp"

namespace bench {
namespace {

struct Sample : CompileTrial {
    explicit Sample(std::size_t /*size*/) : CompileTrial("flecs", sample::withFlecs) {}
};

const Entries entries([] { enter<Sample>("compile", {"flecs", Side::Peer}); });

} // namespace
} // namespace bench
