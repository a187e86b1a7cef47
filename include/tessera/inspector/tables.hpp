// The inspector's lists of types and of systems.
#ifndef TESSERA_INSPECTOR_TABLES_HPP
#define TESSERA_INSPECTOR_TABLES_HPP

#include "../detail/macros_hide.hpp"

#include <string>
#include <vector>

#include "widgets.hpp"

namespace tessera::detail::inspector {

TESSERA_LOCAL inline const char* layoutName(const tsr_type_info& info) noexcept {
    constexpr const char* names[] = {"auto", "indexed", "pooled", "packed"};
    return (info.flags & TSR_TYPE_EMPTY) != 0 ? "tag" : names[info.layout];
}

TESSERA_LOCAL inline void drawTypes(const World& world) {
    dimText("The world has allocated " + bytesText(world.memoryUse()) +
            ", its snapshots included.");
    if (!beginList("types", {{"Type", 3.0F},
                             {"Count", 1.0F},
                             {"Size", 1.0F},
                             {"Layout", 2.0F},
                             {"Memory", 1.0F}})) {
        return;
    }
    const std::vector<TypeId> types = world.typeIds();
    ImGuiListClipper clipper;
    for (clipper.Begin(static_cast<int>(types.size())); clipper.Step();) {
        for (int at = clipper.DisplayStart; at < clipper.DisplayEnd; ++at) {
            const tsr_type_info info = world.typeInfo(types[static_cast<std::size_t>(at)]);
            ImGui::TableNextRow();
            cell(typeLabel(info));
            cell(std::to_string(info.count));
            cell(bytesText(info.size));
            cell(std::string(layoutName(info)) +
                 ((info.flags & TSR_TYPE_TRANSIENT) != 0 ? ", transient" : ""));
            cell(bytesText(info.memory_use));
        }
    }
    ImGui::EndTable();
}

class Systems {
public:
    /// The times are measured from when it is first shown.
    TESSERA_LOCAL void draw(Session& session) {
        World& world = session.world;
        if (ImGui::Checkbox("Measure times", &measures_) || !std::exchange(wasShown_, true)) {
            session.edits.emplace_back([&world, on = measures_] {
                return outcomeOf(world.setProfiling(on), Status::Busy);
            });
        }
        if (!beginList("systems", {{"Paused", 0.8F},
                                   {"System", 3.0F},
                                   {"Order", 1.0F},
                                   {"Runs", 1.0F},
                                   {"Last", 1.3F},
                                   {"Total", 1.3F}})) {
            return;
        }
        int id = 0;
        for (SystemInfo& info : world.systems()) {
            ImGui::TableNextColumn();
            ImGui::PushID(id++);
            if (ImGui::Checkbox("##paused", &info.paused)) {
                session.edits.emplace_back(
                    [&world, name = std::string(info.name), paused = info.paused] {
                        return Outcome(world.pauseSystem(name.c_str(), paused).status());
                    });
            }
            ImGui::PopID();
            cell(info.name);
            cell(std::to_string(info.order) +
                 ((info.flags & TSR_SYSTEM_FIXED) != 0 ? " fixed" : ""));
            cell(std::to_string(info.run_count));
            for (const double seconds : {info.last_seconds, info.total_seconds}) {
                ImGui::TableNextColumn();
                ImGui::Text("%.3f ms", seconds * 1000);
            }
        }
        ImGui::EndTable();
    }

private:
    bool measures_ = true;
    bool wasShown_ = false;
};

} // namespace tessera::detail::inspector

#include "../detail/macros_restore.hpp"

#endif
