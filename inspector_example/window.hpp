// An SDL2 window for Dear ImGui. An engine would use ImGui's own backends, which each version
// names differently and which packages do not always build.
#ifndef TESSERA_EXAMPLE_WINDOW_HPP
#define TESSERA_EXAMPLE_WINDOW_HPP

#include <cstdint>
#include <memory>
#include <stdexcept>

#include <SDL.h>
#include <imgui.h>

class Window {
public:
    Window(const char* title, int width, int height) {
        window_.reset(SDL_Init(SDL_INIT_VIDEO) == 0
                          ? SDL_CreateWindow(title, 0, 0, width, height, SDL_WINDOW_RESIZABLE)
                          : nullptr);
        renderer_.reset(window_ ? SDL_CreateRenderer(window_.get(), -1, SDL_RENDERER_PRESENTVSYNC)
                                : nullptr);
        if (!renderer_) {
            throw std::runtime_error(SDL_GetError());
        }
        ImGuiIO& io = ImGui::GetIO();
        io.IniFilename = nullptr;
        unsigned char* pixels = nullptr;
        io.Fonts->GetTexDataAsRGBA32(&pixels, &width, &height);
        font_ = SDL_CreateTexture(renderer_.get(), SDL_PIXELFORMAT_RGBA32, SDL_TEXTUREACCESS_STATIC,
                                  width, height);
        SDL_UpdateTexture(font_, nullptr, pixels, 4 * width);
        SDL_SetTextureBlendMode(font_, SDL_BLENDMODE_BLEND);
    }

    /// False once the window has been closed.
    bool beginFrame(float seconds) {
        ImGuiIO& io = ImGui::GetIO();
        bool isOpen = true;
        // A press and its release must reach ImGui in different frames.
        for (SDL_Event event; SDL_PollEvent(&event) != 0;) {
            isOpen = isOpen && event.type != SDL_QUIT;
            if (pass(event, io)) {
                break;
            }
        }
        int width = 0;
        int height = 0;
        SDL_GetWindowSize(window_.get(), &width, &height);
        io.DisplaySize = ImVec2(static_cast<float>(width), static_cast<float>(height));
        io.DeltaTime = seconds;
        ImGui::NewFrame();
        return isOpen;
    }

    void endFrame() {
        ImGui::Render();
        SDL_RenderSetClipRect(renderer_.get(), nullptr);
        SDL_SetRenderDrawColor(renderer_.get(), 24, 30, 44, 255);
        SDL_RenderClear(renderer_.get());
        const ImDrawData& data = *ImGui::GetDrawData();
        for (int at = 0; at < data.CmdListsCount; ++at) {
            for (const ImDrawCmd& command : data.CmdLists[at]->CmdBuffer) {
                draw(*data.CmdLists[at], command);
            }
        }
        SDL_RenderPresent(renderer_.get());
    }

private:
    struct Key {
        SDL_Keycode code;
        ImGuiKey key;
    };
    static constexpr Key keys[] = {{SDLK_TAB, ImGuiKey_Tab},
                                   {SDLK_LEFT, ImGuiKey_LeftArrow},
                                   {SDLK_RIGHT, ImGuiKey_RightArrow},
                                   {SDLK_UP, ImGuiKey_UpArrow},
                                   {SDLK_DOWN, ImGuiKey_DownArrow},
                                   {SDLK_HOME, ImGuiKey_Home},
                                   {SDLK_END, ImGuiKey_End},
                                   {SDLK_DELETE, ImGuiKey_Delete},
                                   {SDLK_BACKSPACE, ImGuiKey_Backspace},
                                   {SDLK_RETURN, ImGuiKey_Enter},
                                   {SDLK_ESCAPE, ImGuiKey_Escape},
                                   {SDLK_a, ImGuiKey_A}};

    /// Says whether the event was a press or a release.
    static bool pass(const SDL_Event& event, ImGuiIO& io) {
        switch (event.type) {
        case SDL_MOUSEMOTION:
            io.MousePos =
                ImVec2(static_cast<float>(event.motion.x), static_cast<float>(event.motion.y));
            return false;
        case SDL_MOUSEWHEEL:
            io.MouseWheel += static_cast<float>(event.wheel.y);
            return false;
        case SDL_TEXTINPUT:
            io.AddInputCharactersUTF8(event.text.text);
            return false;
        case SDL_MOUSEBUTTONDOWN:
        case SDL_MOUSEBUTTONUP:
            io.MouseDown[event.button.button == SDL_BUTTON_LEFT ? 0 : 1] =
                event.type == SDL_MOUSEBUTTONDOWN;
            return true;
        case SDL_KEYDOWN:
        case SDL_KEYUP:
            passKey(event.key, io);
            return true;
        default:
            return false;
        }
    }

    static void passKey(const SDL_KeyboardEvent& event, ImGuiIO& io) {
        const bool hasControl = (event.keysym.mod & KMOD_CTRL) != 0;
        for (const auto [code, key] : keys) {
            if (code == event.keysym.sym) {
#if IMGUI_VERSION_NUM < 18700
                io.KeysDown[io.KeyMap[key] = key] = event.type == SDL_KEYDOWN;
#else
                io.AddKeyEvent(key, event.type == SDL_KEYDOWN);
#endif
            }
        }
#if IMGUI_VERSION_NUM < 18900
        io.KeyCtrl = hasControl;
#else
        io.AddKeyEvent(ImGuiMod_Ctrl, hasControl);
#endif
    }

    void draw(const ImDrawList& list, const ImDrawCmd& command) {
        const ImVec4 clip = command.ClipRect;
        const SDL_Rect area{static_cast<int>(clip.x), static_cast<int>(clip.y),
                            static_cast<int>(clip.z - clip.x), static_cast<int>(clip.w - clip.y)};
        if (command.ElemCount == 0 || SDL_RectEmpty(&area)) {
            return;
        }
        const ImDrawVert& first = list.VtxBuffer[0];
        constexpr int stride = sizeof first;
        SDL_RenderSetClipRect(renderer_.get(), &area);
        SDL_RenderGeometryRaw(renderer_.get(), font_, &first.pos.x, stride,
                              reinterpret_cast<const SDL_Color*>(&first.col), stride, &first.uv.x,
                              stride, list.VtxBuffer.Size, list.IdxBuffer.Data + command.IdxOffset,
                              static_cast<int>(command.ElemCount), sizeof(ImDrawIdx));
    }

    std::unique_ptr<SDL_Window, void (*)(SDL_Window*)> window_{nullptr, &SDL_DestroyWindow};
    std::unique_ptr<SDL_Renderer, void (*)(SDL_Renderer*)> renderer_{nullptr, &SDL_DestroyRenderer};
    std::unique_ptr<ImGuiContext, void (*)(ImGuiContext*)> context_{ImGui::CreateContext(),
                                                                    &ImGui::DestroyContext};
    /// The renderer owns it.
    SDL_Texture* font_ = nullptr;
};

#endif
