#include "contestants/tessera/adapter.hpp"
#include "workloads/frame.hpp"

namespace bench {
namespace {

const Entries entries([] {
    enterDebugFrame<TesseraWorld, TesseraEach>(tesseraEach);
    enterDebugFrame<TesseraWorld, TesseraEachRun>(tesseraEachRun);
});

} // namespace
} // namespace bench
