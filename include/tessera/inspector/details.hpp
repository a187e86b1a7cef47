// The inspector's panel for the selected entity, or for the singletons.
#ifndef TESSERA_INSPECTOR_DETAILS_HPP
#define TESSERA_INSPECTOR_DETAILS_HPP

#include "../detail/macros_hide.hpp"

#include <string>

#include "fields.hpp"

namespace tessera::detail::inspector {

TESSERA_LOCAL inline auto enterKey() {
#if IMGUI_VERSION_NUM < 18700
    return ImGui::GetKeyIndex(ImGuiKey_Enter);
#else
    return ImGuiKey_Enter;
#endif
}

class Details {
public:
    TESSERA_LOCAL void draw(Session& session) {
        const Entity entity = session.selected;
        if (entity == singletonOwner) {
            for (const TypeId type : session.world.typeIds()) {
                if (void* value = nullptr;
                    tsr_world_singleton_get(session.world.native(), type, &value) == TSR_OK) {
                    component(session, entity, type);
                }
            }
        } else if (session.world.isValid(entity)) {
            // What is being typed for one entity must not land in another.
            ImGui::PushID(static_cast<int>(entity.index()));
            heading(session, entity);
            for (const TypeId type : session.world.componentTypeIds(entity)) {
                component(session, entity, type);
            }
            adder(session, entity);
            ImGui::PopID();
        } else {
            dimText(entity ? "Entity " + handleText(entity) + " is gone." : "Select an entity.");
        }
    }

private:
    TESSERA_LOCAL static void heading(Session& session, Entity entity) {
        World& world = session.world;
        Entity& selected = session.selected;
        if (bool isActive = world.isActiveSelf(entity); ImGui::Checkbox("##active", &isActive)) {
            session.edits.emplace_back(
                [=, &world] { return outcomeOf(world.setActive(entity, isActive), Status::Busy); });
        }
        ImGui::SameLine();
        text(session.nameOf(entity));
        ImGui::SameLine();
        dimText(handleText(entity));
        if (ImGui::Button("New child")) {
            session.edits.emplace_back([=, &world, &selected] {
                return reparent(world, selected = world.create(), entity);
            });
        }
        ImGui::SameLine();
        if (ImGui::Button("Clone")) {
            session.edits.emplace_back([=, &world, &selected] {
                Outcome why;
                selected =
                    world.instantiate(world, entity, world.parent(entity), &why).valueOr(entity);
                return why;
            });
        }
        ImGui::SameLine();
        if (ImGui::Button("Destroy")) {
            session.edits.emplace_back(
                [=, &world] { return outcomeOf(world.destroy(entity), Status::Busy); });
        }
        ImGui::SameLine();
        dimText("Parent");
        ImGui::SameLine();
        inputEntity(session, world.parent(entity),
                    [=, &world](Entity parent) { return reparent(world, entity, parent); });
    }

    TESSERA_LOCAL static void component(Session& session, Entity entity, TypeId type) {
        World& world = session.world;
        const tsr_type_info info = world.typeInfo(type);
        ImGui::PushID(static_cast<int>(type));
        if (entity != singletonOwner) {
            if (bool isEnabled = world.isEnabled(entity, type);
                ImGui::Checkbox("##enabled", &isEnabled)) {
                session.edits.emplace_back([=, &world] {
                    return outcomeOf(world.enable(entity, type, isEnabled), Status::Busy);
                });
            }
            ImGui::SameLine();
        }
        const ImVec2 at = ImGui::GetCursorScreenPos();
        const float inset = ImGui::GetFrameHeight() + ImGui::GetStyle().FramePadding.x;
        const float width = ImGui::GetContentRegionAvail().x - 2 * inset;
        bool stays = true;
        const bool isOpen =
            ImGui::CollapsingHeader("##component", entity != singletonOwner ? &stays : nullptr,
                                    ImGuiTreeNodeFlags_DefaultOpen);
        overlay(ImGui::GetWindowDrawList(),
                ImVec2(at.x + inset, at.y + ImGui::GetStyle().FramePadding.y), width,
                typeLabel(info));
        if (!stays) {
            session.edits.emplace_back(
                [=, &world] { return outcomeOf(world.remove(entity, type), Status::Vetoed); });
        }
        if (isOpen && (info.flags & TSR_TYPE_EMPTY) == 0 && ImGui::BeginTable("fields", 2)) {
            ImGui::TableSetupColumn("name", ImGuiTableColumnFlags_WidthStretch, 2);
            ImGui::TableSetupColumn("value", ImGuiTableColumnFlags_WidthStretch, 3);
            const bool hasFields = FieldRows{session, entity, type}.draw();
            ImGui::EndTable();
            if (!hasFields) {
                dimText(bytesText(info.size) + ", and no fields listed");
            }
        }
        ImGui::PopID();
    }

    TESSERA_LOCAL void adder(Session& session, Entity entity) {
        World& world = session.world;
        ImGui::Spacing();
        if (ImGui::Button("Add component")) {
            typed_.clear();
            ImGui::OpenPopup("add");
        }
        if (!ImGui::BeginPopup("add")) {
            return;
        }
        if (ImGui::IsWindowAppearing()) {
            ImGui::SetKeyboardFocusHere();
        }
        ImGui::SetNextItemWidth(16 * ImGui::GetFontSize());
        inputText("##name", "name", typed_);
        const bool isEntered = ImGui::IsItemDeactivatedAfterEdit() && ImGui::IsKeyDown(enterKey());
        for (const TypeId type : world.typeIds()) {
            const std::string label = typeLabel(world.typeInfo(type));
            if (!world.has(entity, type) && containsText(label, typed_) &&
                choice(static_cast<int>(type), label)) {
                session.edits.emplace_back(
                    [=, &world] { return world.tryEmplaceDefault(entity, type); });
            }
        }
        // A type that the world has not used yet is in no list, but may be found by its name.
        if (isEntered) {
            session.edits.emplace_back([entity, name = typed_, &world] {
                return world.tryEmplaceDefault(entity, world.typeNamed(name));
            });
            ImGui::CloseCurrentPopup();
        }
        ImGui::EndPopup();
    }

    std::string typed_;
};

} // namespace tessera::detail::inspector

#include "../detail/macros_restore.hpp"

#endif
