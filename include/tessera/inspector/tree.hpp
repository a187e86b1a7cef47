// The inspector's entity tree, whose cost does not grow with the world.
#ifndef TESSERA_INSPECTOR_TREE_HPP
#define TESSERA_INSPECTOR_TREE_HPP

#include "../detail/macros_hide.hpp"

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "widgets.hpp"

namespace tessera::detail::inspector {

/// Shows one page of the roots, or of what a search finds. It looks at a bounded number of entities
/// in each frame, and starts again when it has a page or has reached the end.
class Tree {
public:
    TESSERA_LOCAL void draw(Session& session) {
        World& world = session.world;
        if (ImGui::Button("New")) {
            session.edits.emplace_back([&world, &selected = session.selected] {
                return outcomeOf(bool(selected = world.create()), Status::Busy);
            });
        }
        ImGui::SameLine();
        ImGui::SetNextItemWidth(-FLT_MIN);
        if (inputText("##search", "handle, name or component", search_)) {
            pages_.clear();
            restart();
        }
        scan(session);
        ImGui::BeginChild("rows", ImVec2(0, -ImGui::GetFrameHeightWithSpacing()));
        if (choice(-1, "Singletons", session.selected == singletonOwner)) {
            session.selected = singletonOwner;
        }
        const Entity exact = entityOfText(world, search_);
        if (exact) {
            row(session, exact);
        }
        for (const Entity entity : isFirstPass_ ? found_ : shown_) {
            if (entity != exact && world.isValid(entity) &&
                (!search_.empty() || !world.parent(entity))) {
                row(session, entity);
            }
        }
        ImGui::EndChild();
        footer(world);
    }

private:
    static constexpr std::size_t page = 100;
    static constexpr int idleVisits = 1000;
    static constexpr int searchVisits = 10000;

    TESSERA_LOCAL void restart() {
        found_.clear();
        next_ = pages_.empty() ? 0 : pages_.back();
        isFirstPass_ = true;
    }

    TESSERA_LOCAL void scan(Session& session) {
        const World& world = session.world;
        std::vector<TypeId> types;
        for (const TypeId type : search_.empty() ? std::vector<TypeId>() : world.typeIds()) {
            types.insert(types.end(),
                         containsText(typeLabel(world.typeInfo(type)), search_) ? 1 : 0, type);
        }
        const auto matches = [&](Entity entity) {
            return std::any_of(types.begin(), types.end(),
                               [&](TypeId type) { return world.has(entity, type); }) ||
                   containsText(session.nameOf(entity), search_);
        };
        for (int visits = search_.empty() ? idleVisits : searchVisits; visits != 0; --visits) {
            const Entity entity = world.firstEntityFrom(next_);
            const bool isWanted =
                entity && (search_.empty() ? !world.parent(entity) : matches(entity));
            if (!entity || (isWanted && found_.size() == page)) {
                shown_.swap(found_);
                following_ = entity;
                restart();
                isFirstPass_ = false;
                return;
            }
            found_.insert(found_.end(), isWanted ? 1 : 0, entity);
            next_ = entity.index() + 1;
        }
    }

    TESSERA_LOCAL void footer(const World& world) {
        ImGui::BeginDisabled(pages_.empty());
        if (ImGui::ArrowButton("previous", ImGuiDir_Left)) {
            pages_.pop_back();
            restart();
        }
        ImGui::EndDisabled();
        ImGui::SameLine();
        ImGui::BeginDisabled(isFirstPass_ || !following_);
        if (ImGui::ArrowButton("next", ImGuiDir_Right)) {
            pages_.push_back(following_.index());
            restart();
        }
        ImGui::EndDisabled();
        ImGui::SameLine();
        dimText(isFirstPass_ ? "looking..." : std::to_string(world.entityCount()) + " entities");
    }

    TESSERA_LOCAL static void row(Session& session, Entity entity) {
        World& world = session.world;
        const Entity first = world.firstChild(entity);
        const ImVec2 at = ImGui::GetCursorScreenPos();
        ImGui::PushID(static_cast<int>(entity.index()));
        const bool isOpen = ImGui::TreeNodeEx(
            "##entity", ImGuiTreeNodeFlags_SpanAvailWidth | ImGuiTreeNodeFlags_OpenOnArrow |
                            ImGuiTreeNodeFlags_OpenOnDoubleClick |
                            (first ? 0 : ImGuiTreeNodeFlags_Leaf) |
                            (entity == session.selected ? ImGuiTreeNodeFlags_Selected : 0));
        if (ImGui::IsItemVisible()) {
            const std::string name = session.nameOf(entity);
            const float inset = ImGui::GetTreeNodeToLabelSpacing();
            overlay(ImGui::GetWindowDrawList(), ImVec2(at.x + inset, at.y),
                    ImGui::GetItemRectSize().x,
                    handleText(entity) + "  " + (name.empty() ? typesText(world, entity) : name),
                    world.isActive(entity) ? ImGuiCol_Text : ImGuiCol_TextDisabled);
            interact(session, entity);
        }
        if (isOpen) {
            children(session, first);
            ImGui::TreePop();
        }
        ImGui::PopID();
    }

    /// What stands for the name of an entity that has none.
    TESSERA_LOCAL static std::string typesText(const World& world, Entity entity) {
        std::string labels;
        for (const TypeId type : world.componentTypeIds(entity)) {
            labels += (labels.empty() ? "(" : ", ") + typeLabel(world.typeInfo(type));
        }
        return labels.empty() ? labels : labels + ")";
    }

    TESSERA_LOCAL static void interact(Session& session, Entity entity) {
        // On release, so that dragging an entity onto a field keeps that field in view.
        if (ImGui::IsItemDeactivated() && ImGui::IsItemHovered() &&
            ImGui::GetDragDropPayload() == nullptr) {
            session.selected = entity;
        }
        if (ImGui::BeginDragDropSource()) {
            ImGui::SetDragDropPayload(entityPayload, &entity, sizeof entity);
            text(handleText(entity));
            ImGui::EndDragDropSource();
        }
        if (const Entity dropped = droppedEntity()) {
            session.edits.emplace_back(
                [=, &world = session.world] { return reparent(world, dropped, entity); });
        }
    }

    TESSERA_LOCAL static void children(Session& session, Entity child) {
        const ImGuiID key = ImGui::GetID("shown");
        const int most = ImGui::GetStateStorage()->GetInt(key, page);
        for (int count = 0; child && count < most;
             ++count, child = session.world.nextSibling(child)) {
            row(session, child);
        }
        if (child && ImGui::SmallButton("more")) {
            ImGui::GetStateStorage()->SetInt(key, 2 * most);
        }
    }

    std::string search_;
    /// The index at which each page after the first starts, up to the one that is shown.
    std::vector<std::uint32_t> pages_;
    std::vector<Entity> shown_;
    /// The first of the next page.
    Entity following_;
    /// The pass in progress.
    std::vector<Entity> found_;
    std::uint32_t next_ = 0;
    bool isFirstPass_ = true;
};

} // namespace tessera::detail::inspector

#include "../detail/macros_restore.hpp"

#endif
