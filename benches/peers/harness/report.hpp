// The results as terminal text, a Markdown table and an SVG chart.
#pragma once

#include "harness/compare.hpp"

#include <iosfwd>

namespace bench {

// The processor, the compiler and its flags.
std::string describeSetup(const Options& options);

// Three significant digits.
std::string formatNumber(double value);

void printOutcome(std::ostream& out, const Outcome& outcome, const Options& options);
void printSummary(std::ostream& out, const std::vector<Outcome>& outcomes);
void writeMarkdown(std::ostream& out, const std::vector<Outcome>& outcomes,
                   const std::string& setup);
void writeChart(std::ostream& out, const std::vector<Outcome>& outcomes, const std::string& setup);

// Writes the characters that mean something in XML or Markdown as numeric references.
std::string escapeMarkup(const std::string& text);

} // namespace bench
