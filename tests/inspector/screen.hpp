// Dear ImGui without a window. It reads the text out of what is drawn, and sends input events.
#ifndef TESSERA_TESTS_SCREEN_HPP
#define TESSERA_TESTS_SCREEN_HPP

#include <cmath>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <imgui.h>

#include "check.h"

class Screen {
public:
    explicit Screen(std::function<void()> frame) : frame_(std::move(frame)) {
        ImGui::CreateContext();
        ImGuiIO& io = ImGui::GetIO();
        io.IniFilename = nullptr;
        io.DisplaySize = ImVec2(1200, 1600);
        unsigned char* pixels = nullptr;
        int size = 0;
        io.Fonts->GetTexDataAsRGBA32(&pixels, &size, &size);
        run(3);
    }
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen() { ImGui::DestroyContext(); }

    void run(int frames = 1) {
        for (; frames != 0; --frames) {
            ImGui::NewFrame();
            ImGui::SetNextWindowPos({0, 0});
            frame_();
            // The inspector's own size is only for its first use.
            ImGui::SetWindowSize("Tessera", {900, 1600});
#if IMGUI_VERSION_NUM < 19200
            glyphs_ = ImGui::GetFont()->Glyphs;
#else
            glyphs_ = ImGui::GetFontBaked()->Glyphs;
#endif
            ImGui::Render();
        }
    }

    bool shows(const std::string& text) const {
        return !find(text).empty();
    }

    /// The middle of the first letter of a text, where it is last shown.
    ImVec2 at(const std::string& text) const {
        const std::vector<ImVec2> found = find(text);
        for (const Word& word : found.empty() ? words() : std::vector<Word>()) {
            std::fprintf(stderr, "[%s] ", word.text.c_str());
        }
        CHECK_STR_EQ(found.empty() ? "" : text.c_str(), text.c_str());
        return found.back();
    }

    /// The start of the value in the row that has this name.
    ImVec2 valueOf(const std::string& name) const {
        return {valueColumn, at(name).y};
    }

    void click(const std::string& text) {
        click(at(text));
    }
    void click(ImVec2 point) {
        drag(point, point);
    }

    void drag(ImVec2 from, ImVec2 to) {
        // Long enough after the last click that it makes no double one.
        ImGui::GetIO().DeltaTime = 1;
        mouse(from, false);
        ImGui::GetIO().DeltaTime = 1 / 60.0F;
        mouse(from, true);
        for (int step = 0; step < 3; ++step) {
            mouse(to, true);
        }
        mouse(to, false);
        run(2);
    }

    void doubleClick(ImVec2 point) {
        click(point);
        mouse(point, true);
        mouse(point, false);
    }

    void type(const std::string& text, bool enters = true) {
        ImGui::GetIO().AddInputCharactersUTF8(text.c_str());
        run(2);
        if (enters) {
            press(ImGuiKey_Enter);
        }
    }

    void press(ImGuiKey key) {
        for (const bool isDown : {true, false}) {
            ImGuiIO& io = ImGui::GetIO();
#if IMGUI_VERSION_NUM < 18700
            io.KeysDown[io.KeyMap[key] = key] = isDown;
#else
            io.AddKeyEvent(key, isDown);
#endif
            run();
        }
        run();
    }

    /// A little way into the values of the selected entity's fields.
    static constexpr float valueColumn = 575;
    /// A little before the end of the window's rows.
    static constexpr float rightEdge = 880;

private:
    struct Word {
        std::string text;
        ImVec2 start;
    };

    /// The default font gives each letter this much room.
    static constexpr float advance = 7;

    void mouse(ImVec2 point, bool isDown) {
        ImGuiIO& io = ImGui::GetIO();
#if IMGUI_VERSION_NUM < 18700
        io.MousePos = point;
        io.MouseDown[0] = isDown;
#else
        io.AddMousePosEvent(point.x, point.y);
        io.AddMouseButtonEvent(0, isDown);
#endif
        run();
    }

    /// Each run of letters that were drawn one after another on a line.
    std::vector<Word> words() const {
        std::vector<Word> found;
        const ImDrawData& data = *ImGui::GetDrawData();
        for (int list = 0; list < data.CmdListsCount; ++list) {
            for (const ImDrawVert& corner : data.CmdLists[list]->VtxBuffer) {
                for (const ImFontGlyph& glyph : glyphs_) {
                    if (glyph.Visible != 0 && corner.uv.x == glyph.U0 && corner.uv.y == glyph.V0) {
                        add(found, static_cast<char>(glyph.Codepoint),
                            {corner.pos.x - glyph.X0, corner.pos.y - glyph.Y0});
                    }
                }
            }
        }
        return found;
    }

    static void add(std::vector<Word>& found, char letter, ImVec2 pen) {
        const bool isOnLine = !found.empty() && found.back().start.y == pen.y;
        const float spaces = isOnLine ? (pen.x - found.back().start.x) / advance -
                                            static_cast<float>(found.back().text.size())
                                      : -1;
        if (spaces == 0 || spaces == 1 || spaces == 2) {
            found.back().text += std::string(static_cast<std::size_t>(spaces), ' ') + letter;
        } else {
            found.push_back({{letter}, pen});
        }
    }

    /// A text that ends in "..." need only be the start of what is shown.
    std::vector<ImVec2> find(const std::string& text) const {
        const std::size_t dots = text.rfind("...");
        std::vector<ImVec2> found;
        for (const Word& word : words()) {
            if (word.text.substr(0, dots) == text.substr(0, dots)) {
                found.emplace_back(word.start.x + advance / 2, word.start.y + 6);
            }
        }
        return found;
    }

    std::function<void()> frame_;
    ImVector<ImFontGlyph> glyphs_;
};

#endif
