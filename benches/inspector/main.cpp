// How much longer an idle inspector takes to draw with a million entities than with a thousand.
#include <tessera/imgui.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

struct Unit {
    std::string name = "unit";
    float speed = 1;
};
TESSERA_FIELDS(Unit, name, speed);

namespace {

struct Subject {
    /// In a flat world every entity is a root. In a deep one, all but one are its children.
    Subject(int count, bool isDeep) {
        const tessera::Entity root = world.spawn(Unit{});
        for (int at = 1; at < count; ++at) {
            world.setParent(world.spawn(Unit{}), isDeep ? root : tessera::Entity());
        }
        inspector.select(root);
    }

    double microseconds() {
        constexpr int frames = 100;
        const auto start = std::chrono::steady_clock::now();
        for (int frame = 0; frame < frames; ++frame) {
            ImGui::NewFrame();
            inspector.draw(world);
            ImGui::Render();
        }
        return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                   .count() /
               frames;
    }

    tessera::World world;
    tessera::Inspector inspector;
};

} // namespace

int main() {
    ImGui::CreateContext();
    ImGuiIO& io = ImGui::GetIO();
    io.IniFilename = nullptr;
    io.DisplaySize = ImVec2(1200, 700);
    unsigned char* pixels = nullptr;
    int size = 0;
    io.Fonts->GetTexDataAsRGBA32(&pixels, &size, &size);
    for (const bool isDeep : {false, true}) {
        Subject few(1000, isDeep);
        Subject many(1000000, isDeep);
        std::vector<std::pair<double, double>> rounds;
        for (int round = 0; round < 21; ++round) {
            const double base = few.microseconds();
            rounds.emplace_back(many.microseconds() / base, base);
        }
        std::sort(rounds.begin(), rounds.end());
        std::printf("%s: %.0f us with a thousand, and %.2f times that with a million\n",
                    isDeep ? "one root" : "all roots", rounds[10].second, rounds[10].first);
    }
    ImGui::DestroyContext();
}
