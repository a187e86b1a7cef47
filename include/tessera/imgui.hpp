// An inspector for a world, drawn with the host's own Dear ImGui. It uses only the public API.
#ifndef TESSERA_IMGUI_HPP
#define TESSERA_IMGUI_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "inspector/details.hpp"
#include "inspector/history.hpp"
#include "inspector/tables.hpp"
#include "inspector/tree.hpp"

namespace tessera {

struct InspectorOptions {
    /// Of its window. Two inspectors need two titles.
    std::string title = "Tessera";
    /// The most bytes that recorded frames may take. The oldest go first.
    std::size_t historyBudget = std::size_t{256} << 20;
    /// Whether it records from the start.
    bool record = false;
    /// Whether a rewind runs hooks and observers, as in `RestoreOptions`.
    bool runHooks = false;
    /// An entity's name. By default that is the first string of a component called "Name", or else
    /// a string field called "name".
    std::function<std::string(const World&, Entity)> nameOf;
};

/// It holds snapshots of the world that it was last given, so destroying it counts as changing that
/// world. It may outlive the world.
class Inspector {
public:
    TESSERA_LOCAL Inspector() : Inspector(InspectorOptions()) {}
    TESSERA_LOCAL explicit Inspector(InspectorOptions options) : options_(std::move(options)) {
        history_->budget = options_.historyBudget;
        history_->records = options_.record;
        history_->runsHooks = options_.runHooks;
    }
    Inspector(const Inspector&) = delete;
    Inspector& operator=(const Inspector&) = delete;

    /// Call it once in each frame, between `ImGui::NewFrame` and `ImGui::Render`. It may be called
    /// from a system, which then runs while the world is paused; a rewind waits for the update's
    /// end.
    TESSERA_LOCAL void draw(World& world) {
        if (std::exchange(world_, world.native()) != world.native()) {
            clearHistory();
            tree_ = {};
            systems_ = {};
        }
        if (world.isUpdating()) {
            static_cast<void>(world.runWhilePaused());
        }
        detail::inspector::Session session{world, selected_, namer(world), {}};
        history_->begin(world);
        ImGui::SetNextWindowSize(ImVec2(52 * ImGui::GetFontSize(), 42 * ImGui::GetFontSize()),
                                 ImGuiCond_FirstUseEver);
        if (ImGui::Begin(options_.title.c_str())) {
            drawPanels(session);
        }
        ImGui::End();
        for (const auto& edit : session.edits) {
            problem_ = edit().message();
        }
        history_->finish(world);
    }

    /// Drops every recorded frame. A snapshot keeps a plugin from detaching, so call it before
    /// that.
    TESSERA_LOCAL void clearHistory() noexcept { history_->clear(); }
    std::size_t recordedFrames() const noexcept { return history_->size(); }

    /// It may be null, gone, or `singletonOwner`.
    Entity selected() const noexcept { return selected_; }
    void select(Entity entity) noexcept { selected_ = entity; }

private:
    TESSERA_LOCAL void drawPanels(detail::inspector::Session& session) {
        history_->drawControls(session);
        for (const std::string* problem : {&history_->problem, &problem_}) {
            if (!problem->empty()) {
                detail::inspector::warningText(*problem);
            }
        }
        if (!ImGui::BeginTabBar("tabs")) {
            return;
        }
        const auto tab = [](const char* label, auto drawContents) {
            if (ImGui::BeginTabItem(label)) {
                drawContents();
                ImGui::EndTabItem();
            }
        };
        tab("Entities", [&] { drawEntities(session); });
        tab("Types", [&] { detail::inspector::drawTypes(session.world); });
        tab("Systems", [&] { systems_.draw(session); });
        tab("Changes", [&] { history_->drawChanges(session); });
        ImGui::EndTabBar();
    }

    TESSERA_LOCAL void drawEntities(detail::inspector::Session& session) {
        const float height = ImGui::GetContentRegionAvail().y - 2 * ImGui::GetStyle().CellPadding.y;
        if (!ImGui::BeginTable("halves", 2,
                               ImGuiTableFlags_Resizable | ImGuiTableFlags_BordersInnerV)) {
            return;
        }
        ImGui::TableSetupColumn("tree", ImGuiTableColumnFlags_WidthStretch, 3);
        ImGui::TableSetupColumn("details", ImGuiTableColumnFlags_WidthStretch, 5);
        ImGui::TableNextColumn();
        ImGui::BeginChild("tree", ImVec2(0, height));
        tree_.draw(session);
        ImGui::EndChild();
        ImGui::TableNextColumn();
        ImGui::BeginChild("details", ImVec2(0, height));
        details_.draw(session);
        ImGui::EndChild();
        ImGui::EndTable();
    }

    /// It is made for each frame, since types come and go with their modules.
    TESSERA_LOCAL std::function<std::string(Entity)> namer(const World& world) const {
        if (options_.nameOf) {
            return [this, &world](Entity entity) { return options_.nameOf(world, entity); };
        }
        std::vector<std::pair<TypeId, std::string>> fields;
        const TypeId named = world.typeNamed("Name");
        for (const TypeId type : world.typeIds()) {
            for (const tsr_field& field : world.typeFields(type)) {
                const bool isText = field.kind == TSR_FIELD_STRING ||
                                    (field.kind == TSR_FIELD_UINT8 && field.count > 1);
                if (isText && (type == named || std::string_view(field.name) == "name")) {
                    fields.insert(type == named ? fields.begin() : fields.end(),
                                  {type, field.name});
                    break;
                }
            }
        }
        return [fields, &world](Entity entity) {
            std::string_view name;
            for (const auto& [type, path] : fields) {
                if (world.has(entity, type) && world.getField(entity, type, path, name) &&
                    !name.empty()) {
                    break;
                }
            }
            return std::string(name);
        };
    }

    InspectorOptions options_;
    /// Only compared, never used.
    const tsr_world* world_ = nullptr;
    Entity selected_;
    /// Why the last edit failed.
    std::string problem_;
    detail::inspector::Tree tree_;
    detail::inspector::Details details_;
    detail::inspector::Systems systems_;
    /// Shared with what waits for an update's end, which the inspector need not live to see.
    std::shared_ptr<detail::inspector::History> history_ =
        std::make_shared<detail::inspector::History>();
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
