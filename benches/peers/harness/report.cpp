#include "harness/report.hpp"

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <thread>

namespace bench {
namespace {

std::string formatFigure(double figure, const Row& row) {
    if (row.metric == Metric::HeapBytes || row.metric == Metric::OwnBytes) {
        return formatNumber(figure) + " B";
    }
    for (const char* unit : {" ns", " us", " ms"}) {
        if (figure < 1000) {
            return formatNumber(figure) + unit;
        }
        figure /= 1000;
    }
    return formatNumber(figure) + " s";
}

std::string formatSize(std::size_t size) {
    std::string digits = std::to_string(size);
    for (std::size_t end = digits.size(); end > 3; end -= 3) {
        digits.insert(end - 3, ",");
    }
    return digits;
}

std::string formatVerdict(const Comparison& comparison) {
    std::ostringstream target;
    target << std::setprecision(2) << comparison.target->ratio << 'x';
    switch (comparison.verdict) {
    case Verdict::Met:
        return target.str() + " met";
    case Verdict::Missed:
        return target.str() + " MISSED";
    case Verdict::Holds:
        return "holds";
    case Verdict::Drops:
        return "DROPS by over a third";
    case Verdict::None:
        break;
    }
    return "-";
}

std::string processorName() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
        if (line.rfind("model name", 0) == 0) {
            return line.substr(line.find(':') + 2);
        }
    }
    return "Unknown processor";
}

void printFigures(std::ostream& out, const Outcome& outcome) {
    const Measurement& measurement = outcome.measurement;
    out << "    per " << measurement.row->per << ':';
    const char* separator = " ";
    for (const Series& series : measurement.series) {
        out << separator << series.contestant.name << ' '
            << formatFigure(median(series.figures), *measurement.row);
        if (!outcome.comparisons.empty() && series.contestant.side != Side::Tessera) {
            const Ratio ratio = ratioOf(series, measurement.series[outcome.subject]);
            out << " (" << formatNumber(ratio.median) << "x)";
        }
        separator = " | ";
    }
    out << '\n';
}

} // namespace

std::string formatNumber(double value) {
    const double magnitude = std::abs(value);
    std::ostringstream out;
    const int decimals = (magnitude < 100 ? 1 : 0) + (magnitude < 10 ? 1 : 0);
    out << std::fixed << std::setprecision(decimals) << value;
    return out.str();
}

std::string escapeMarkup(const std::string& text) {
    std::string escaped;
    for (const char c : text) {
        const bool special = std::string("&<>\"|*`[]\\").find(c) != std::string::npos;
        escaped += special ? "&#" + std::to_string(int{c}) + ';' : std::string(1, c);
    }
    return escaped;
}

std::string describeSetup(const Options& options) {
    const char* build = std::getenv("BENCH_BUILD");
    return processorName() + ", " + std::to_string(std::thread::hardware_concurrency()) +
           " cores; " + (build != nullptr ? build : "unknown build") +
           (options.eachRun ? "; eachRun" : "") + "; rounds: " + std::to_string(options.rounds);
}

void printOutcome(std::ostream& out, const Outcome& outcome, const Options& options) {
    const Measurement& measurement = outcome.measurement;
    const auto startLine = [&]() -> std::ostream& {
        return out << std::left << std::setw(24) << measurement.row->name << std::right
                   << std::setw(10) << formatSize(measurement.size) << "  ";
    };
    for (const Comparison& comparison : outcome.comparisons) {
        const Ratio& ratio = comparison.ratio;
        startLine() << std::setw(6) << formatNumber(ratio.median) << "x " << std::left
                    << std::setw(15) << comparison.rival << std::setw(14)
                    << '[' + formatNumber(ratio.lowerQuartile) + ' ' +
                           formatNumber(ratio.upperQuartile) + ']'
                    << "target " << formatVerdict(comparison) << '\n';
    }
    if (!measurement.checksumsAgree()) {
        startLine() << "CHECKSUMS DIFFER\n";
        for (const Series& series : measurement.series) {
            out << "    " << series.contestant.name << ": " << series.checksum << '\n';
        }
    } else if (measurement.series.size() == 1 && !options.only.empty()) {
        const Series& series = measurement.series.front();
        startLine() << series.contestant.name << " alone; operations: " << series.operations
                    << '\n';
    } else if (outcome.comparisons.empty()) {
        startLine() << "no ratio: " << (options.only.empty() ? tesseraEach.name : options.only)
                    << " has no entry\n";
    }
    if (!measurement.series.empty()) {
        printFigures(out, outcome);
    }
    out << std::flush;
}

void printSummary(std::ostream& out, const std::vector<Outcome>& outcomes) {
    std::size_t met = 0;
    std::size_t judged = 0;
    for (const Outcome& outcome : outcomes) {
        for (const Comparison& comparison : outcome.comparisons) {
            const Verdict verdict = comparison.verdict;
            met += verdict == Verdict::Met ? 1 : 0;
            judged += verdict == Verdict::Met || verdict == Verdict::Missed ? 1 : 0;
        }
    }
    if (judged > 0) {
        out << '\n' << met << " of " << judged << " targets met.\n";
    }
}

void writeMarkdown(std::ostream& out, const std::vector<Outcome>& outcomes,
                   const std::string& setup) {
    out << "| Row | Size | Per | Tessera | Against | Theirs | Ratio | Target |\n"
        << "|---|--:|---|--:|---|--:|--:|---|\n";
    for (const Outcome& outcome : outcomes) {
        const Row& row = *outcome.measurement.row;
        for (const Comparison& comparison : outcome.comparisons) {
            out << "| " << row.title << " | " << formatSize(outcome.measurement.size) << " | "
                << row.per << " | " << formatFigure(comparison.tesseraFigure, row) << " | "
                << comparison.rival << " | " << formatFigure(comparison.rivalFigure, row) << " | **"
                << formatNumber(comparison.ratio.median) << "x** | " << formatVerdict(comparison)
                << " |\n";
        }
    }
    out << '\n' << escapeMarkup(setup) << ".\n";
}

} // namespace bench
