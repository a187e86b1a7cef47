#include "harness/options.hpp"

#include <algorithm>
#include <charconv>
#include <fnmatch.h>
#include <sstream>
#include <stdexcept>

namespace bench {
namespace {

constexpr std::size_t smallestSize = 1'000;
// EnTT's default handle has room for 2^20 - 1 entities.
constexpr std::size_t largestSize = 1'000'000;
constexpr std::size_t mostRounds = 10'000;

std::vector<std::string> splitAtCommas(const std::string& list) {
    std::vector<std::string> items;
    std::istringstream in(list + ',');
    for (std::string item; std::getline(in, item, ',');) {
        items.push_back(item);
    }
    return items;
}

std::size_t parseCount(const std::string& option, const std::string& text, std::size_t least,
                       std::size_t most) {
    std::size_t value = 0;
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, value);
    if (parsed.ec != std::errc() || parsed.ptr != end || value < least || value > most) {
        throw std::invalid_argument(option + " takes numbers from " + std::to_string(least) +
                                    " to " + std::to_string(most) + ", not '" + text + "'");
    }
    return value;
}

std::vector<const Row*> chooseRows(const std::string& patterns) {
    std::vector<const Row*> chosen;
    for (const std::string& pattern : splitAtCommas(patterns)) {
        bool matched = false;
        for (const Row& row : allRows()) {
            if (pattern == row.suite || fnmatch(pattern.c_str(), row.name.c_str(), 0) == 0) {
                matched = true;
                if (std::find(chosen.begin(), chosen.end(), &row) == chosen.end()) {
                    chosen.push_back(&row);
                }
            }
        }
        if (!matched) {
            throw std::invalid_argument("no row or suite matches '" + pattern + "': see --list");
        }
    }
    return chosen;
}

} // namespace

std::vector<std::size_t> Options::sizesOf(const Row& row) const {
    if (tiny) {
        return {row.ownSize == 0 ? smallestSize : std::max<std::size_t>(row.ownSize / 100, 1)};
    }
    if (row.ownSize == 0) {
        return sizes;
    }
    std::vector<std::size_t> own = row.smallerSizes;
    own.push_back(row.ownSize);
    return own;
}

Options parseOptions(const std::vector<std::string>& arguments) {
    Options options;
    std::string rows;
    std::string sizes;
    std::string rounds;
    bool complete = false;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const std::string& option = arguments[i];
        const auto value = [&] {
            if (++i == arguments.size() || arguments[i].empty()) {
                throw std::invalid_argument(option + " needs a value");
            }
            return arguments[i];
        };
        if (option == "--rows") {
            rows = value();
        } else if (option == "--sizes") {
            sizes = value();
        } else if (option == "--rounds") {
            rounds = value();
        } else if (option == "--only") {
            options.only = value();
        } else if (option == "--markdown") {
            options.markdownPath = value();
        } else if (option == "--svg") {
            options.svgPath = value();
        } else if (option == "--all") {
            complete = true;
        } else if (option == "--each-run") {
            options.eachRun = true;
        } else if (option == "--tiny") {
            options.tiny = true;
            options.rounds = 1;
        } else if (option == "--list") {
            options.listRows = true;
        } else if (option == "--list-suites") {
            options.listSuites = true;
        } else {
            throw std::invalid_argument("unknown option '" + option + "': see --help");
        }
    }

    if (rows.empty()) {
        rows = complete || options.listRows ? "*" : "main";
    }
    options.rows = chooseRows(rows);
    if (!sizes.empty()) {
        options.sizes.clear();
        for (const std::string& size : splitAtCommas(sizes)) {
            options.sizes.push_back(parseCount("--sizes", size, smallestSize, largestSize));
        }
    } else if (complete) {
        options.sizes = {targetSize / 10, targetSize, targetSize * 10};
    }
    if (!rounds.empty()) {
        options.rounds = parseCount("--rounds", rounds, 1, mostRounds);
    }
    return options;
}

} // namespace bench
