// The rows of the benchmark, their targets, and who has entered them.
#pragma once

#include "harness/trial.hpp"

#include <string>
#include <vector>

namespace bench {

// Targets apply at this size, and to rows that have a size of their own.
inline constexpr std::size_t targetSize = 100'000;

enum class Metric : std::uint8_t { CpuTime, WallTime, HeapBytes, OwnTime, OwnBytes };

struct Target {
    // The best contestant whose name starts with this; the best peer if it is empty.
    std::string against;
    // Their figure over Tessera's. Zero shows the ratio without judging it.
    double ratio;
};

struct Row {
    // Names the contestants' source files that the row needs.
    std::string suite;
    std::string name;
    std::string title;
    // What one operation is.
    std::string per;
    std::vector<Target> targets;
    // Zero follows --sizes.
    std::size_t ownSize = 0;
    Metric metric = Metric::CpuTime;
    // Caps --rounds on slow rows.
    std::size_t mostRounds = SIZE_MAX;
    // Run before the row's own size.
    std::vector<std::size_t> smallerSizes{};
};

struct Entry {
    std::string row;
    Contestant contestant;
    TrialFactory factory;
};

const std::vector<Row>& allRows();

// Tessera first, then peers, then references.
std::vector<Entry> entriesOf(const Row& row);

} // namespace bench
