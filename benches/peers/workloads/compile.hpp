// The CPU time that the benchmark's compiler, with its flags, takes over a sample file.
#pragma once

#include "harness/trial.hpp"
#include "workloads/compile_sample.hpp"

#include <cstdlib>
#include <string>
#include <sys/resource.h>

namespace bench {

class CompileTrial : public Trial {
public:
    // The sample is also linked in, and what it returns is the checksum.
    CompileTrial(const std::string& contestant, int (*linkedSample)())
        : command("cd \"$BENCH_DIR\" && $BENCH_COMPILE -o /dev/null -c contestants/" + contestant +
                  "/compile_sample.cpp"),
          runSample(linkedSample) {
        require(std::getenv("BENCH_COMPILE") != nullptr, "find the compiler: start with run.sh");
    }

    void run() override {
        const double before = childNanoseconds();
        // NOLINTNEXTLINE(cert-env33-c): the shell splits the compiler's flags, as make's does.
        require(std::system(command.c_str()) == 0, "compile the sample");
        took = childNanoseconds() - before;
    }

    std::size_t operations() const override { return 1; }
    std::uint64_t checksum() override { return static_cast<std::uint64_t>(runSample()); }
    double ownFigure() const override { return took; }

private:
    static double childNanoseconds() {
        rusage usage{};
        getrusage(RUSAGE_CHILDREN, &usage);
        return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e9 +
               static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e3;
    }

    std::string command;
    int (*runSample)();
    double took = 0;
};

} // namespace bench
