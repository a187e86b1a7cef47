// One bar for each row, growing from 1x on a logarithmic axis, so that losses weigh as much as
// wins.
#include "harness/report.hpp"

#include <algorithm>
#include <cmath>
#include <ostream>

namespace bench {
namespace {

constexpr int width = 960;
constexpr int labelEnd = 330;
constexpr int evenX = 540;
constexpr int pixelsPerDoubling = 48;
constexpr int mostDoublings = 4;
constexpr int valueX = evenX + mostDoublings * pixelsPerDoubling + 16;
constexpr int top = 64;
constexpr int lineHeight = 22;

int xOf(double ratio) {
    const double doublings = std::clamp<double>(std::log2(ratio), -mostDoublings, mostDoublings);
    return evenX + static_cast<int>(std::lround(doublings * pixelsPerDoubling));
}

void drawText(std::ostream& out, int x, int y, const char* anchor, const std::string& text) {
    out << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "'>"
        << escapeMarkup(text) << "</text>\n";
}

void drawBox(std::ostream& out, int x, int y, int boxWidth, int boxHeight, const char* colour) {
    out << "<rect x='" << x << "' y='" << y << "' width='" << boxWidth << "' height='" << boxHeight
        << "' fill='" << colour << "'/>\n";
}

void drawAxis(std::ostream& out, int bottom) {
    for (int doublings = -mostDoublings; doublings <= mostDoublings; ++doublings) {
        const int x = xOf(std::exp2(doublings));
        const std::string factor = std::to_string(std::lround(std::exp2(std::abs(doublings))));
        drawBox(out, x, top, 1, bottom - top, doublings == 0 ? "#555" : "#e2e2e2");
        drawText(out, x, top - 8, "middle", doublings < 0 ? "1/" + factor : factor + 'x');
    }
}

void drawBar(std::ostream& out, int y, const Outcome& outcome) {
    const Comparison& comparison = outcome.comparisons.front();
    const double ratio = comparison.ratio.median;
    const int end = xOf(ratio);
    drawText(out, labelEnd, y + 15, "end", outcome.measurement.row->title);
    drawBox(out, std::min(evenX, end), y + 4, std::abs(end - evenX), 14,
            ratio >= 1 ? "#2b7bba" : "#d9772b");
    if (comparison.target->ratio > 0) {
        drawBox(out, xOf(comparison.target->ratio) - 1, y + 2, 2, 18, "#111");
    }
    drawText(out, valueX, y + 15, "start", formatNumber(ratio) + "x " + comparison.rival);
}

// A row that ran at several sizes is drawn at the targets' size, or else at its first.
std::vector<const Outcome*> onePerRow(const std::vector<Outcome>& outcomes) {
    std::vector<const Outcome*> shown;
    for (const Outcome& outcome : outcomes) {
        if (outcome.comparisons.empty()) {
            continue;
        }
        if (shown.empty() || shown.back()->measurement.row != outcome.measurement.row) {
            shown.push_back(&outcome);
        } else if (outcome.measurement.size == targetSize) {
            shown.back() = &outcome;
        }
    }
    return shown;
}

} // namespace

void writeChart(std::ostream& out, const std::vector<Outcome>& outcomes, const std::string& setup) {
    const std::vector<const Outcome*> shown = onePerRow(outcomes);
    const int bottom = top + lineHeight * static_cast<int>(shown.size());
    const int height = bottom + 40;
    out << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << height
        << "' viewBox='0 0 " << width << ' ' << height
        << "' font-family='sans-serif' font-size='12' fill='#222'>\n";
    drawBox(out, 0, 0, width, height, "#fff");
    drawText(out, width / 2, 24, "middle",
             "The rival's time or memory over Tessera's. Right of 1x, Tessera is ahead. "
             "Black marks are targets.");
    drawAxis(out, bottom);
    int y = top;
    for (const Outcome* outcome : shown) {
        drawBar(out, y, *outcome);
        y += lineHeight;
    }
    drawText(out, width / 2, bottom + 26, "middle", setup);
    out << "</svg>\n";
}

} // namespace bench
