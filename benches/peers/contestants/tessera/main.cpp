#include "contestants/tessera/adapter.hpp"
#include "workloads/frame.hpp"
#include "workloads/loops.hpp"
#include "workloads/operations.hpp"

namespace bench {
namespace {

const Entries entries([] {
    enterOperations<TesseraWorld>(tesseraEach);
    enterLoops<TesseraWorld, TesseraEach>(tesseraEach);
    enterLoops<TesseraWorld, TesseraEachRun>(tesseraEachRun);
    enter<HeavyTrial<TesseraWorld, TesseraEach>>("loop-heavy", tesseraEach);
    enterFrames<TesseraWorld, TesseraEach>(tesseraEach);
    enterFrames<TesseraWorld, TesseraEachRun>(tesseraEachRun);
});

} // namespace
} // namespace bench
