// The command line. run.sh documents it.
#pragma once

#include "harness/rows.hpp"

namespace bench {

struct Options {
    std::vector<const Row*> rows;
    std::vector<std::size_t> sizes{targetSize};
    std::size_t rounds = 11;
    // Runs only the contestant of this name.
    std::string only;
    std::string markdownPath;
    std::string svgPath;
    bool eachRun = false;
    bool tiny = false;
    bool listRows = false;
    bool listSuites = false;

    std::vector<std::size_t> sizesOf(const Row& row) const;
};

// Throws std::invalid_argument with a message for the user.
Options parseOptions(const std::vector<std::string>& arguments);

} // namespace bench
