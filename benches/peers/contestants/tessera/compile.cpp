#include "workloads/compile.hpp"

namespace bench {
namespace {

struct Sample : CompileTrial {
    explicit Sample(std::size_t /*size*/) : CompileTrial("tessera", sample::withTessera) {}
};

const Entries entries([] { enter<Sample>("compile", tesseraEach); });

} // namespace
} // namespace bench
