#include "harness/compare.hpp"

#include <algorithm>

namespace bench {
namespace {

double quantile(std::vector<double> values, double share) {
    std::sort(values.begin(), values.end());
    const double place = share * static_cast<double>(values.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    const std::size_t above = std::min(below + 1, values.size() - 1);
    return values[below] + (values[above] - values[below]) * (place - static_cast<double>(below));
}

std::size_t findSubject(const std::vector<Series>& series, bool eachRun) {
    const auto indexOf = [&](const std::string& name) {
        const auto named = [&](const Series& s) { return s.contestant.name == name; };
        return static_cast<std::size_t>(std::find_if(series.begin(), series.end(), named) -
                                        series.begin());
    };
    const std::size_t byRuns = indexOf(tesseraEachRun.name);
    return eachRun && byRuns < series.size() ? byRuns : indexOf(tesseraEach.name);
}

bool isRival(const Contestant& contestant, const Target& target) {
    return target.against.empty() ? contestant.side == Side::Peer
                                  : std::string(contestant.name).rfind(target.against, 0) == 0;
}

std::vector<Comparison> compare(const Measurement& measurement, const Series& subject) {
    std::vector<Comparison> comparisons;
    for (const Target& target : measurement.row->targets) {
        Comparison best{};
        for (const Series& rival : measurement.series) {
            const Ratio ratio = ratioOf(rival, subject);
            if (isRival(rival.contestant, target) &&
                (best.target == nullptr || ratio.median < best.ratio.median)) {
                best = {
                    &target, rival.contestant.name, median(rival.figures), median(subject.figures),
                    ratio,   Verdict::None};
            }
        }
        if (best.target != nullptr) {
            comparisons.push_back(best);
        }
    }
    return comparisons;
}

void judge(std::vector<Outcome>& outcomes, std::size_t judgedSize) {
    const auto judged = std::find_if(outcomes.begin(), outcomes.end(), [&](const Outcome& o) {
        return o.measurement.size == judgedSize;
    });
    if (judged == outcomes.end()) {
        return;
    }
    for (Outcome& outcome : outcomes) {
        for (std::size_t i = 0; i < outcome.comparisons.size(); ++i) {
            Comparison& comparison = outcome.comparisons[i];
            const double ratio = comparison.ratio.median;
            if (outcome.measurement.size != judgedSize) {
                const bool holds = ratio >= judged->comparisons[i].ratio.median * 2 / 3;
                comparison.verdict = holds ? Verdict::Holds : Verdict::Drops;
            } else if (comparison.target->ratio > 0) {
                const bool met = ratio >= comparison.target->ratio;
                comparison.verdict = met ? Verdict::Met : Verdict::Missed;
            }
        }
    }
}

} // namespace

double median(const std::vector<double>& values) {
    return quantile(values, 0.5);
}

Ratio ratioOf(const Series& rival, const Series& subject) {
    std::vector<double> ratios(subject.figures.size());
    for (std::size_t round = 0; round < ratios.size(); ++round) {
        ratios[round] = rival.figures[round] / subject.figures[round];
    }
    return {median(ratios), quantile(ratios, 0.25), quantile(ratios, 0.75)};
}

std::vector<Outcome> contest(const Row& row, const Options& options) {
    std::vector<Outcome> outcomes;
    for (const std::size_t size : options.sizesOf(row)) {
        Outcome outcome{measure(row, size, options), 0, {}};
        const std::vector<Series>& series = outcome.measurement.series;
        outcome.subject = findSubject(series, options.eachRun);
        // Contestants that ended differently did different work: their ratio would mean nothing.
        if (outcome.subject < series.size() && outcome.measurement.checksumsAgree()) {
            outcome.comparisons = compare(outcome.measurement, series[outcome.subject]);
        }
        outcomes.push_back(std::move(outcome));
    }
    const auto sound = [](const Outcome& o) { return o.measurement.checksumsAgree(); };
    if (std::all_of(outcomes.begin(), outcomes.end(), sound)) {
        judge(outcomes, row.ownSize == 0 ? targetSize : row.ownSize);
    }
    return outcomes;
}

} // namespace bench
