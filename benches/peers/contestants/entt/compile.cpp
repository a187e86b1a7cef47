#include "workloads/compile.hpp"

namespace bench {
namespace {

struct Sample : CompileTrial {
    explicit Sample(std::size_t /*size*/) : CompileTrial("entt", sample::withEntt) {}
};

const Entries entries([] { enter<Sample>("compile", {"EnTT", Side::Peer}); });

} // namespace
} // namespace bench
