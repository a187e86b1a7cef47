#include "workloads/wide.hpp"
#include "contestants/tessera/adapter.hpp"

namespace bench {
namespace {

const Entries entries([] { enterWide<TesseraWorld, TesseraEach>(tesseraEach); });

} // namespace
} // namespace bench
