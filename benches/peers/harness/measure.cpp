#include "harness/measure.hpp"

#include "harness/heap.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>

// run.sh tells callgrind to count inside this function alone.
extern "C" __attribute__((noinline)) void benchMeasuredSection(bench::Trial& trial) {
    trial.run();
    bench::clobberMemory();
}

namespace bench {
namespace {

// Switches `perf record` on or off through the pipes that run.sh gave it, if it is watching.
void tellPerf(const char* command) {
    static const char* const pipes = std::getenv("BENCH_PERF_PIPES");
    if (pipes != nullptr) {
        static std::ofstream control(std::string(pipes) + "/control");
        static std::ifstream replies(std::string(pipes) + "/replies");
        control << command << '\n' << std::flush;
        std::string reply;
        require(static_cast<bool>(std::getline(replies, reply)), "hear from perf");
    }
}

double nanoseconds(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

double figureOf(Trial& trial, Metric metric) {
    const auto operations = static_cast<double>(trial.operations());
    if (metric == Metric::HeapBytes) {
        return (heapGrowthOf(trial) - static_cast<double>(trial.payloadBytes())) / operations;
    }
    // CPU time leaves out the moments when another process had the core.
    const clockid_t clock = metric == Metric::WallTime ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
    tellPerf("enable");
    const double start = nanoseconds(clock);
    benchMeasuredSection(trial);
    const double elapsed = nanoseconds(clock) - start;
    tellPerf("disable");
    const bool isOwn = metric == Metric::OwnTime || metric == Metric::OwnBytes;
    return isOwn ? trial.ownFigure() : elapsed / operations;
}

} // namespace

bool Measurement::checksumsAgree() const {
    return std::all_of(series.begin(), series.end(),
                       [&](const Series& s) { return s.checksum == series.front().checksum; });
}

Measurement measure(const Row& row, std::size_t size, const Options& options) {
    Measurement result{&row, size, {}};
    std::vector<std::unique_ptr<Trial>> trials;
    for (const Entry& entry : entriesOf(row)) {
        if (options.only.empty() || options.only == entry.contestant.name) {
            trials.push_back(entry.factory(size));
            result.series.push_back({entry.contestant, {}});
        }
    }

    const bool timed = row.metric == Metric::CpuTime || row.metric == Metric::WallTime;
    const std::size_t warmUps = timed ? 1 : 0;
    const std::size_t rounds =
        warmUps + (row.metric == Metric::HeapBytes ? 1 : std::min(options.rounds, row.mostRounds));
    for (std::size_t round = 0; round < rounds; ++round) {
        for (std::size_t turn = 0; turn < trials.size(); ++turn) {
            // Who starts, and who follows whom, changes from round to round.
            const std::size_t step = round % 2 == 0 ? turn : trials.size() - 1 - turn;
            const std::size_t who = (round / 2 + step) % trials.size();
            Trial& trial = *trials[who];
            Series& series = result.series[who];
            trial.prepare();
            settleHeap();
            const double figure = figureOf(trial, row.metric);
            series.operations += trial.operations();
            if (round >= warmUps) {
                series.figures.push_back(figure);
            }
            if (round + 1 == rounds) {
                series.checksum = trial.checksum();
            }
            trial.release();
        }
    }
    return result;
}

} // namespace bench
