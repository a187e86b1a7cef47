#include "harness/heap.hpp"
#include "harness/report.hpp"

#include <fstream>
#include <iomanip>
#include <iostream>
#include <set>
#include <stdexcept>

namespace bench {
namespace {

using Writer = void (*)(std::ostream&, const std::vector<Outcome>&, const std::string&);

void writeFile(const std::string& path, Writer write, const std::vector<Outcome>& outcomes,
               const std::string& setup) {
    if (path.empty()) {
        return;
    }
    std::ofstream out(path);
    write(out, outcomes, setup);
    if (!out.flush()) {
        throw std::runtime_error("cannot write " + path);
    }
}

void listSuites(const Options& options) {
    std::set<std::string> suites;
    for (const Row* row : options.rows) {
        if (suites.insert(row->suite).second) {
            std::cout << row->suite << '\n';
        }
    }
}

void listRows(const Options& options) {
    for (const Row* row : options.rows) {
        std::cout << std::left << std::setw(9) << row->suite << std::setw(24) << row->name
                  << row->title << '\n';
    }
}

void runRows(const Options& options) {
    keepHeapWarm();
    const std::string setup = describeSetup(options);
    std::cout << setup << ".\nRatios are the rival's figure over Tessera's: the median of the "
              << "rounds, then [quartiles].\n\n";
    std::vector<Outcome> outcomes;
    bool agreed = true;
    bool anyRan = false;
    for (const Row* row : options.rows) {
        for (Outcome& outcome : contest(*row, options)) {
            printOutcome(std::cout, outcome, options);
            agreed = agreed && outcome.measurement.checksumsAgree();
            anyRan = anyRan || !outcome.measurement.series.empty();
            outcomes.push_back(std::move(outcome));
        }
    }
    printSummary(std::cout, outcomes);
    if (!anyRan) {
        throw std::runtime_error("no chosen contestant has entered these rows");
    }
    if (!agreed) {
        throw std::runtime_error("the contestants' checksums differ");
    }
    writeFile(options.markdownPath, writeMarkdown, outcomes, setup);
    writeFile(options.svgPath, writeChart, outcomes, setup);
}

} // namespace
} // namespace bench

int main(int argc, char** argv) {
    try {
        const bench::Options options = bench::parseOptions({argv + 1, argv + argc});
        if (options.listSuites) {
            bench::listSuites(options);
        } else if (options.listRows) {
            bench::listRows(options);
        } else {
            bench::runRows(options);
        }
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "benchmark: " << error.what() << '\n';
        return 1;
    }
}
