// The inspector's rows for the fields of one value.
#ifndef TESSERA_INSPECTOR_FIELDS_HPP
#define TESSERA_INSPECTOR_FIELDS_HPP

#include "../detail/macros_hide.hpp"

#include <cfloat>
#include <cstdint>
#include <string>
#include <vector>

#include "widgets.hpp"

namespace tessera::detail::inspector {

/// A copy of a `tsr_field_info`, which is good only while the world is frozen.
struct Field {
    std::string name;
    std::string path;
    std::string text;
    std::uint32_t kind = TSR_FIELD_STRUCT;
    bool isKey = false;
    std::size_t length = 0;
    std::vector<std::string> choices;
};

/// Rows of a table with two columns.
struct FieldRows {
    /// The most elements of one container that are shown at once.
    static constexpr int page = 50;

    Session& session;
    Entity entity;
    TypeId type;

    /// False if the type lists no fields.
    TESSERA_LOCAL bool draw(const Field& whole = {}) {
        std::vector<Field> parts;
        const auto add = [&](const tsr_field_info& it) {
            parts.push_back({it.name,
                             it.path,
                             {it.text.bytes, it.text.length},
                             it.kind,
                             it.is_key,
                             it.length,
                             {it.choices, it.choices + it.choice_count}});
        };
        const bool isPaged = whole.kind != TSR_FIELD_STRUCT && whole.length > page;
        const Outcome outcome =
            session.world.eachField(entity, type, whole.path, add, isPaged ? firstShown(whole) : 0,
                                    isPaged ? page : SIZE_MAX);
        for (const Field& part : parts) {
            // By its whole text: ImGui would start a label's hash again at "###".
            ImGui::PushID(static_cast<int>(std::hash<std::string>()(part.name)));
            row(part, whole.kind == TSR_FIELD_LIST || whole.kind == TSR_FIELD_SET ||
                              whole.kind == TSR_FIELD_MAP
                          ? &whole
                          : nullptr);
            ImGui::PopID();
        }
        return outcome.status() != Status::Unsupported;
    }

    /// `change(world, entity, type, path)` runs later.
    template <class Change>
    TESSERA_LOCAL auto editOf(const std::string& path, Change change) const {
        return [&world = session.world, owner = entity, id = type, path, change](auto... value) {
            return change(world, owner, id, path, value...);
        };
    }

    TESSERA_LOCAL auto setterOf(const Field& field) const {
        return editOf(field.path,
                      [](World& world, const auto&... args) { return world.setField(args...); });
    }

    template <class T>
    TESSERA_LOCAL void set(const Field& field, T given) {
        session.edits.emplace_back([setter = setterOf(field), given] { return setter(given); });
    }

    TESSERA_LOCAL void resize(const Field& field, std::size_t length) {
        session.edits.emplace_back(editOf(field.path, [length](World& world, const auto&... args) {
            return world.resizeField(args..., length);
        }));
    }

    TESSERA_LOCAL static std::size_t firstShown(const Field& whole) {
        const int last =
            static_cast<int>(std::min(whole.length - page, std::size_t{INT32_MAX / 2}));
        int first = std::min(ImGui::GetStateStorage()->GetInt(ImGui::GetID("first")), last);
        ImGui::TableNextColumn();
        ImGui::AlignTextToFramePadding();
        dimText("from");
        ImGui::TableNextColumn();
        ImGui::SetNextItemWidth(-FLT_MIN);
        ImGui::SliderInt("##first", &first, 0, last, "%d", ImGuiSliderFlags_AlwaysClamp);
        ImGui::GetStateStorage()->SetInt(ImGui::GetID("first"), first);
        return static_cast<std::size_t>(first);
    }

    /// `container` is what it can be erased from.
    TESSERA_LOCAL void row(const Field& field, const Field* container) {
        const bool hasParts = field.length != 0;
        const bool startsOpen = field.kind == TSR_FIELD_OPTIONAL ||
                                field.kind == TSR_FIELD_VARIANT ||
                                (field.kind == TSR_FIELD_STRUCT && field.length <= 4);
        ImGui::TableNextColumn();
        ImGui::AlignTextToFramePadding();
        const bool isOpen =
            ImGui::TreeNodeEx(
                "##field",
                ImGuiTreeNodeFlags_SpanAvailWidth |
                    (hasParts ? 0 : ImGuiTreeNodeFlags_Leaf | ImGuiTreeNodeFlags_NoTreePushOnOpen) |
                    (startsOpen ? ImGuiTreeNodeFlags_DefaultOpen : 0)) &&
            hasParts;
        ImGui::SameLine();
        text(field.name);
        ImGui::TableNextColumn();
        if (container != nullptr && !container->isKey) {
            if (ImGui::Button("x")) {
                session.edits.emplace_back(
                    editOf(field.path, [](World& world, const auto&... args) {
                        return world.eraseField(args...);
                    }));
            }
            ImGui::SameLine();
        }
        ImGui::BeginDisabled(field.isKey && field.kind != TSR_FIELD_ENTITY);
        ImGui::SetNextItemWidth(-FLT_MIN);
        value(field);
        ImGui::EndDisabled();
        if (isOpen) {
            draw(field);
            ImGui::TreePop();
        }
    }

    template <class T>
    TESSERA_LOCAL void number(const Field& field, ImGuiDataType kind, float speed = 0.2F,
                              const char* format = nullptr) {
        T shown = session.world.getField<T>(entity, type, field.path).valueOr(0);
        if (ImGui::DragScalar("##value", kind, &shown, speed, nullptr, nullptr, format,
                              ImGuiSliderFlags_NoRoundToFormat)) {
            set(field, shown);
        }
    }

    TESSERA_LOCAL void value(const Field& field) {
        switch (field.kind) {
        case TSR_FIELD_INT8:
        case TSR_FIELD_INT16:
        case TSR_FIELD_INT32:
        case TSR_FIELD_INT64:
        case TSR_FIELD_UINT8:
        case TSR_FIELD_CHAR:
        case TSR_FIELD_UINT16:
        case TSR_FIELD_UINT32:
            // The world refuses what the field cannot hold, with a message.
            return number<std::int64_t>(field, ImGuiDataType_S64);
        case TSR_FIELD_UINT64:
            return number<std::uint64_t>(field, ImGuiDataType_U64);
        case TSR_FIELD_FLOAT:
            return number<float>(field, ImGuiDataType_Float, 0.05F, "%.7g");
        case TSR_FIELD_DOUBLE:
            return number<double>(field, ImGuiDataType_Double, 0.05F, "%.15g");
        case TSR_FIELD_BOOL:
            if (bool isOn = field.text != "false"; ImGui::Checkbox("##value", &isOn)) {
                set(field, isOn);
            }
            return;
        case TSR_FIELD_STRING:
            // The box would cut the string at a zero byte.
            if (std::string typed = field.text;
                inputText("##value", "", typed,
                          field.text.find('\0') != std::string::npos ? ImGuiInputTextFlags_ReadOnly
                                                                     : 0)) {
                set(field, typed);
            }
            return;
        case TSR_FIELD_ENTITY:
            return inputEntity(session,
                               session.world.getField<Entity>(entity, type, field.path).valueOr({}),
                               setterOf(field));
        case TSR_FIELD_ENUM:
        case TSR_FIELD_VARIANT:
            if (const std::string* picked = combo(field.text, field.choices)) {
                set(field, *picked);
            }
            return;
        case TSR_FIELD_OPTIONAL:
            if (bool isThere = field.length != 0; ImGui::Checkbox("##value", &isThere)) {
                resize(field, isThere ? 1 : 0);
            }
            return;
        case TSR_FIELD_STRUCT:
            return;
        default:
            return container(field);
        }
    }

    TESSERA_LOCAL void container(const Field& field) {
        if (field.kind == TSR_FIELD_LIST) {
            if (ImGui::Button("+")) {
                resize(field, field.length + 1);
            }
            ImGui::SameLine();
        } else if (field.kind != TSR_FIELD_ARRAY) {
            ImGui::SetNextItemWidth(8 * ImGui::GetFontSize());
            if (std::string key; submitText("##key", "new key", key)) {
                session.edits.emplace_back(
                    editOf(field.path + "[" + key + "]", [](World& world, const auto&... args) {
                        return world.insertField(args...);
                    }));
            }
            ImGui::SameLine();
        }
        dimText(std::to_string(field.length) + (field.length == 1 ? " item" : " items"));
    }
};

} // namespace tessera::detail::inspector

#include "../detail/macros_restore.hpp"

#endif
