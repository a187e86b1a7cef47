// From rounds to ratios, and from ratios to verdicts.
#pragma once

#include "harness/measure.hpp"

namespace bench {

// Of the per-round ratios, a rival's figure over Tessera's: above 1, Tessera is ahead.
struct Ratio {
    double median;
    double lowerQuartile;
    double upperQuartile;
};

enum class Verdict : std::uint8_t {
    None,
    Met,
    Missed,
    // Away from the targets' size: whether two thirds of the ratio at that size remain.
    Holds,
    Drops,
};

struct Comparison {
    const Target* target;
    std::string rival;
    double rivalFigure;
    double tesseraFigure;
    Ratio ratio;
    Verdict verdict;
};

struct Outcome {
    Measurement measurement;
    // The series that is judged, as an index; past the end if Tessera did not run.
    std::size_t subject;
    std::vector<Comparison> comparisons;
};

double median(const std::vector<double>& values);

Ratio ratioOf(const Series& rival, const Series& subject);

// Measures a row at each of its sizes and judges it.
std::vector<Outcome> contest(const Row& row, const Options& options);

} // namespace bench
