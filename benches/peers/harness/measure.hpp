// Runs a row's contestants in turn, round after round.
#pragma once

#include "harness/options.hpp"

namespace bench {

struct Series {
    Contestant contestant;
    // Nanoseconds or bytes per operation, one for each round.
    std::vector<double> figures;
    std::uint64_t checksum = 0;
    // Over all rounds and the warm-up: what a profiler's totals are to be divided by.
    std::size_t operations = 0;
};

struct Measurement {
    const Row* row;
    std::size_t size;
    std::vector<Series> series;

    bool checksumsAgree() const;
};

Measurement measure(const Row& row, std::size_t size, const Options& options);

} // namespace bench
