// What the inspector's panels share: their state, and widgets that show a user's text as it is.
#ifndef TESSERA_INSPECTOR_WIDGETS_HPP
#define TESSERA_INSPECTOR_WIDGETS_HPP

#include "../detail/macros_hide.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <imgui.h>

#include "../world.hpp"

namespace tessera::detail::inspector {

inline constexpr const char* entityPayload = "tessera::Entity";

/// What the panels know during one `draw`.
struct Session {
    World& world;
    Entity& selected;
    std::function<std::string(Entity)> nameOf;
    /// They run once the window has ended, so that a hook's exception leaves ImGui's stacks whole.
    std::vector<std::function<Outcome()>> edits;
};

TESSERA_LOCAL inline Outcome outcomeOf(bool done, Status otherwise) noexcept {
    return Outcome(done ? Status::Ok : otherwise);
}

TESSERA_LOCAL inline std::string handleText(Entity entity) {
    return entity ? std::to_string(entity.index()) + "v" + std::to_string(entity.generation())
                  : "null";
}

/// The living entity that a text like "12" or "12v3" names, or null.
TESSERA_LOCAL inline Entity entityOfText(const World& world, const std::string& text) {
    const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    const unsigned long long number = digits == 0 || digits > 10 ? UINT32_MAX : std::stoull(text);
    const Entity found =
        number < UINT32_MAX ? world.handle(static_cast<std::uint32_t>(number)) : Entity();
    return digits == text.size() || handleText(found) == text ? found : Entity();
}

TESSERA_LOCAL inline std::string bytesText(std::size_t bytes) {
    const bool isLarge = bytes >= std::size_t{10} << 20;
    return bytes < 10240
               ? std::to_string(bytes) + " B"
               : std::to_string(bytes >> (isLarge ? 20 : 10)) + (isLarge ? " MiB" : " KiB");
}

TESSERA_LOCAL inline std::string typeLabel(const tsr_type_info& info) {
    return info.name == nullptr     ? ""
           : *info.name != '\0'     ? info.name
           : *info.spelling != '\0' ? info.spelling
                                    : "(unnamed)";
}

/// Whatever the case of their ASCII letters.
TESSERA_LOCAL inline bool containsText(std::string_view text, std::string_view part) {
    const auto lower = [](char letter) {
        return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter;
    };
    return part.empty() ||
           std::search(text.begin(), text.end(), part.begin(), part.end(),
                       [&](char a, char b) { return lower(a) == lower(b); }) != text.end();
}

// A name is never ImGui's label or format, which would hide what follows "##" and obey "%s".

TESSERA_LOCAL inline void text(std::string_view shown) {
    ImGui::TextUnformatted(shown.empty() ? "" : shown.data(),
                           shown.empty() ? nullptr : shown.data() + shown.size());
}

TESSERA_LOCAL inline void coloredText(std::string_view shown, const ImVec4& color) {
    ImGui::PushStyleColor(ImGuiCol_Text, color);
    text(shown);
    ImGui::PopStyleColor();
}

TESSERA_LOCAL inline void dimText(std::string_view shown) {
    coloredText(shown, ImGui::GetStyleColorVec4(ImGuiCol_TextDisabled));
}

TESSERA_LOCAL inline void warningText(std::string_view shown) {
    ImGui::PushTextWrapPos();
    coloredText(shown, ImVec4(1.0F, 0.55F, 0.35F, 1.0F));
    ImGui::PopTextWrapPos();
}

/// Draws a text's first line over an item that has no label, and keeps it inside `width`.
TESSERA_LOCAL inline void overlay(ImDrawList* list, ImVec2 at, float width, std::string_view shown,
                                  ImGuiCol color = ImGuiCol_Text) {
    shown = shown.substr(0, std::min(shown.find('\n'), std::size_t{400}));
    const ImVec4 clip(at.x, at.y, at.x + width, at.y + ImGui::GetTextLineHeight());
    if (!shown.empty()) {
        list->AddText(ImGui::GetFont(), ImGui::GetFontSize(), at, ImGui::GetColorU32(color),
                      shown.data(), shown.data() + shown.size(), 0, &clip);
    }
}

TESSERA_LOCAL inline bool choice(int id, std::string_view name, bool isChosen = false) {
    ImGui::PushID(id);
    const ImVec2 at = ImGui::GetCursorScreenPos();
    const float width = ImGui::CalcTextSize(name.data(), name.data() + name.size()).x;
    const bool picked = ImGui::Selectable(
        "##choice", isChosen, 0, ImVec2(std::max(width, ImGui::GetContentRegionAvail().x), 0));
    overlay(ImGui::GetWindowDrawList(), at, width + 1, name);
    ImGui::PopID();
    return picked;
}

/// The name that has just been picked, or null.
TESSERA_LOCAL inline const std::string* combo(const std::string& current,
                                              const std::vector<std::string>& names) {
    const ImVec2 at = ImGui::GetCursorScreenPos();
    const ImVec2 padding = ImGui::GetStyle().FramePadding;
    const float width = ImGui::CalcItemWidth() - ImGui::GetFrameHeight() - padding.x;
    const std::string* picked = nullptr;
    if (ImGui::BeginCombo("##value", "")) {
        int id = 0;
        for (const std::string& name : names) {
            picked = choice(id++, name, name == current) ? &name : picked;
        }
        ImGui::EndCombo();
    }
    overlay(ImGui::GetWindowDrawList(), ImVec2(at.x + padding.x, at.y + padding.y), width, current);
    return picked;
}

TESSERA_LOCAL inline int growText(ImGuiInputTextCallbackData* data) {
    auto& value = *static_cast<std::string*>(data->UserData);
    value.resize(static_cast<std::size_t>(data->BufTextLen));
    data->Buf = value.data();
    return 0;
}

TESSERA_LOCAL inline bool inputText(const char* id, const char* hint, std::string& value,
                                    ImGuiInputTextFlags flags = 0) {
    flags |= ImGuiInputTextFlags_CallbackResize;
    const bool done = value.find('\n') == std::string::npos
                          ? ImGui::InputTextWithHint(id, hint, value.data(), value.capacity() + 1,
                                                     flags, &growText, &value)
                          : ImGui::InputTextMultiline(id, value.data(), value.capacity() + 1,
                                                      ImVec2(0, 4 * ImGui::GetTextLineHeight()),
                                                      flags, &growText, &value);
    value.resize(std::char_traits<char>::length(value.c_str()));
    return done;
}

/// True once, when Enter is pressed.
TESSERA_LOCAL inline bool submitText(const char* id, const char* hint, std::string& value) {
    return inputText(id, hint, value,
                     ImGuiInputTextFlags_EnterReturnsTrue | ImGuiInputTextFlags_AutoSelectAll);
}

/// A button that selects the entity, or else says that it is gone.
TESSERA_LOCAL inline void link(Session& session, Entity entity) {
    if (!session.world.isValid(entity)) {
        dimText(entity ? "(gone)" : "");
        return;
    }
    const std::string name = session.nameOf(entity);
    coloredText(name.empty() ? "-> " + handleText(entity) : "-> " + name.substr(0, name.find('\n')),
                ImGui::GetStyleColorVec4(ImGuiCol_CheckMark));
    if (ImGui::IsItemHovered()) {
        ImGui::SetMouseCursor(ImGuiMouseCursor_Hand);
    }
    if (ImGui::IsItemClicked()) {
        session.selected = entity;
    }
}

/// The entity that has just been dropped on the last item, or null.
TESSERA_LOCAL inline Entity droppedEntity() {
    Entity dropped;
    if (ImGui::BeginDragDropTarget()) {
        if (const ImGuiPayload* payload = ImGui::AcceptDragDropPayload(entityPayload)) {
            std::copy_n(static_cast<const char*>(payload->Data), sizeof dropped,
                        reinterpret_cast<char*>(&dropped));
        }
        ImGui::EndDragDropTarget();
    }
    return dropped;
}

/// A handle that can be typed or dropped, and followed. `set` is an edit, given the new one.
template <class Set>
TESSERA_LOCAL void inputEntity(Session& session, Entity current, Set set) {
    std::string typed = handleText(current);
    ImGui::SetNextItemWidth(6 * ImGui::GetFontSize());
    if (submitText("##value", "null", typed)) {
        const Entity named = entityOfText(session.world, typed);
        const bool isKnown = named || typed.empty() || typed == "null";
        session.edits.emplace_back([=] { return isKnown ? set(named) : Outcome(Status::Stale); });
    }
    if (const Entity dropped = droppedEntity()) {
        session.edits.emplace_back([=] { return set(dropped); });
    }
    ImGui::SameLine();
    link(session, current);
}

TESSERA_LOCAL inline Outcome reparent(World& world, Entity child, Entity parent) {
    return outcomeOf(world.setParent(child, parent),
                     world.isValid(child) ? Status::Cycle : Status::Stale);
}

/// Begins a table whose first row, of these headings, stays in view.
TESSERA_LOCAL inline bool beginList(const char* id,
                                    std::initializer_list<std::pair<const char*, float>> columns) {
    const ImGuiTableFlags flags = ImGuiTableFlags_RowBg | ImGuiTableFlags_Resizable |
                                  ImGuiTableFlags_ScrollY | ImGuiTableFlags_SizingStretchProp;
    if (!ImGui::BeginTable(id, static_cast<int>(columns.size()), flags)) {
        return false;
    }
    ImGui::TableSetupScrollFreeze(0, 1);
    for (const auto& [heading, weight] : columns) {
        ImGui::TableSetupColumn(heading, ImGuiTableColumnFlags_WidthStretch, weight);
    }
    ImGui::TableHeadersRow();
    return true;
}

TESSERA_LOCAL inline void cell(std::string_view shown) {
    ImGui::TableNextColumn();
    text(shown);
}

} // namespace tessera::detail::inspector

#include "../detail/macros_restore.hpp"

#endif
