#include "workloads/growth.hpp"
#include "contestants/tessera/adapter.hpp"

namespace bench {
namespace {

const Entries entries([] { enterGrowth<TesseraWorld>(tesseraEach); });

} // namespace
} // namespace bench
