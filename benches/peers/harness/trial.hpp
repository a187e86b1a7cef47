// What a contestant gives the harness: one trial for each row that it enters.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

// For the glue between workloads and libraries, which must cost no call even at -O0.
#define BENCH_INLINE __attribute__((always_inline)) inline

namespace bench {

// One contestant's work on one row at one size. A round is prepare, run, release.
class Trial {
public:
    Trial() = default;
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    virtual ~Trial() = default;

    virtual void prepare() {}
    // The only part that is measured.
    virtual void run() = 0;
    virtual void release() {}

    // How many of the row's units one run covers.
    virtual std::size_t operations() const = 0;
    // Asked once, between the last run and its release. Must not depend on visit order.
    virtual std::uint64_t checksum() = 0;
    // Bytes that a memory row leaves out of its figure.
    virtual std::size_t payloadBytes() const { return 0; }
    // The last run's figure, on rows where the trial measures itself.
    virtual double ownFigure() const { return 0; }
};

// A reference, such as plain arrays, is shown but never counts as the best peer.
enum class Side : std::uint8_t { Tessera, Peer, Reference };

struct Contestant {
    const char* name;
    Side side;
};

inline constexpr Contestant tesseraEach{"Tessera", Side::Tessera};
inline constexpr Contestant tesseraEachRun{"Tessera eachRun", Side::Tessera};

using TrialFactory = std::unique_ptr<Trial> (*)(std::size_t size);

void addEntry(const char* row, Contestant contestant, TrialFactory factory);

template <class T>
void enter(const char* row, Contestant contestant) {
    addEntry(row, contestant,
             [](std::size_t size) -> std::unique_ptr<Trial> { return std::make_unique<T>(size); });
}

// A file's entries are made at start-up, so linking the file is all that it takes.
struct Entries {
    explicit Entries(void (*enterAll)()) noexcept { enterAll(); }
};

// Stops the run with a message when a library refuses what a workload asks of it.
void require(bool succeeded, const char* what);

// Keeps the optimiser from merging or dropping repeated passes.
BENCH_INLINE void clobberMemory() {
    asm volatile("" ::: "memory");
}

} // namespace bench
