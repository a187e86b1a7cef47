// The inspector's recorded frames: pausing, stepping, rewinding, and what each frame changed.
#ifndef TESSERA_INSPECTOR_HISTORY_HPP
#define TESSERA_INSPECTOR_HISTORY_HPP

#include "../detail/macros_hide.hpp"

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "../diff.hpp"
#include "widgets.hpp"

namespace tessera::detail::inspector {

class History : public std::enable_shared_from_this<History> {
public:
    std::size_t budget = 0;
    bool records = false;
    bool runsHooks = false;
    /// The last failure, in words.
    std::string problem;

    std::size_t size() const noexcept { return frames_.size(); }

    TESSERA_LOCAL void clear() noexcept {
        frames_.clear();
        bytes_ = shown_ = 0;
        wanted_.reset();
        changes_.reset();
    }

    /// Takes note of the frame that has run, if one has. Call it before the controls, and `finish`
    /// after.
    TESSERA_LOCAL void begin(World& world) {
        if (!frames_.empty() && !frames_.front().snapshot) {
            clear();
        }
        isNewFrame_ = isNewFrame_ || !world.isPaused();
        if (std::exchange(isStepping_, false)) {
            pause(world);
        }
    }

    /// Recording and rewinding wait for the end of an update, so that a frame is a whole one.
    TESSERA_LOCAL void finish(World& world) {
        if (wanted_ || (isNewFrame_ && records)) {
            const Outcome queued = world.afterUpdate([weak = weak_from_this()](World& given) {
                if (const std::shared_ptr<History> history = weak.lock()) {
                    history->settle(given);
                }
            });
            problem = queued ? problem : queued.message();
        } else if (std::exchange(isNewFrame_, false)) {
            ++number_;
            isOnFrame_ = false;
        }
    }

    TESSERA_LOCAL void drawControls(Session& session) {
        World& world = session.world;
        const bool isPaused = world.isPaused();
        if (ImGui::Button(isPaused ? "Resume###run" : "Pause###run",
                          ImVec2(4.5F * ImGui::GetFontSize(), 0))) {
            isPaused ? resume(world) : pause(world);
        }
        ImGui::SameLine();
        ImGui::BeginDisabled(frames_.empty() || (isOnFrame_ && shown_ == 0));
        if (ImGui::Button("Back")) {
            rewind(world, isOnFrame_ ? shown_ - 1 : shown_);
        }
        ImGui::EndDisabled();
        ImGui::SameLine();
        if (ImGui::Button("Step")) {
            resume(world);
            isStepping_ = true;
        }
        ImGui::SameLine();
        if (ImGui::Checkbox("Record", &records)) {
            problem.clear();
            isNewFrame_ = isNewFrame_ || (records && !isOnFrame_);
        }
        ImGui::SameLine();
        ImGui::BeginDisabled(frames_.empty());
        if (ImGui::Button("Clear")) {
            clear();
        }
        ImGui::SameLine();
        int position = static_cast<int>(shown_);
        const std::string label = frames_.empty()
                                      ? "no history"
                                      : "frame " + std::to_string(frames_[shown_].number) + " (" +
                                            std::to_string(frames_.size()) + " kept, " +
                                            bytesText(bytes_) + ")";
        const ImVec2 at = ImGui::GetCursorScreenPos();
        ImGui::SetNextItemWidth(-FLT_MIN);
        if (ImGui::SliderInt("##frame", &position, 0,
                             std::max(static_cast<int>(frames_.size()) - 1, 0), "",
                             ImGuiSliderFlags_NoInput)) {
            rewind(world, static_cast<std::size_t>(position));
        }
        const ImVec2 padding = ImGui::GetStyle().FramePadding;
        overlay(ImGui::GetWindowDrawList(), ImVec2(at.x + 4 * padding.x, at.y + padding.y),
                ImGui::GetItemRectSize().x, label);
        ImGui::EndDisabled();
    }

    TESSERA_LOCAL void drawChanges(Session& session) {
        if (!session.world.isPaused() || !isOnFrame_ || shown_ == 0) {
            dimText("Record two frames and pause, to see what the later one changed.");
            return;
        }
        if (!changes_) {
            // A serializer may throw, so this too waits for the window's end.
            session.edits.emplace_back([this, &world = session.world] {
                if (shown_ != 0) {
                    changes_ = diff(world, &frames_[shown_ - 1].snapshot, &frames_[shown_].snapshot,
                                    mostChanges);
                }
                return Outcome();
            });
        } else if (!changes_->outcome()) {
            warningText(changes_->outcome().message());
        } else {
            dimText("From frame " + std::to_string(frames_[shown_ - 1].number) + " to " +
                    std::to_string(frames_[shown_].number) + ": " +
                    (changes_->size() == mostChanges ? "the first " : "") +
                    std::to_string(changes_->size()) +
                    (changes_->size() == 1 ? " change" : " changes"));
            listChanges(session, *changes_);
        }
    }

private:
    static constexpr std::size_t mostChanges = 10000;

    struct Frame {
        Snapshot snapshot;
        std::uint64_t number = 0;
        std::size_t bytes = 0;
    };

    TESSERA_LOCAL static void listChanges(Session& session, const Differences& changes) {
        if (!beginList("changes", {{"Entity", 2.0F},
                                   {"Type", 2.0F},
                                   {"Field", 2.0F},
                                   {"Before", 2.0F},
                                   {"After", 2.0F}})) {
            return;
        }
        ImGuiListClipper clipper;
        for (clipper.Begin(static_cast<int>(changes.size())); clipper.Step();) {
            for (int at = clipper.DisplayStart; at < clipper.DisplayEnd; ++at) {
                const Difference& change = changes[static_cast<std::size_t>(at)];
                ImGui::TableNextRow();
                ImGui::TableNextColumn();
                session.world.isValid(change.entity)
                    ? link(session, change.entity)
                    : dimText(change.entity ? handleText(change.entity) : "");
                for (const std::string* shown :
                     {&change.type, &change.field, &change.before, &change.after}) {
                    cell(*shown);
                }
            }
        }
        ImGui::EndTable();
    }

    /// The picture goes on being drawn.
    TESSERA_LOCAL void pause(World& world) {
        for (const SystemInfo& info : world.systems()) {
            if (info.phase == TSR_PHASE_RENDER || info.phase == TSR_PHASE_LATE_RENDER) {
                static_cast<void>(world.runWhilePaused(info.name));
            }
        }
        const Outcome paused = world.setPaused(true);
        problem = paused ? problem : paused.message();
    }

    TESSERA_LOCAL void resume(World& world) {
        const Outcome resumed = world.setPaused(false);
        problem = resumed ? problem : resumed.message();
    }

    TESSERA_LOCAL void rewind(World& world, std::size_t position) {
        pause(world);
        wanted_ = position;
    }

    TESSERA_LOCAL void settle(World& world) {
        const bool isNew = std::exchange(isNewFrame_, false);
        // Recording may drop the oldest frames, so the one that is wanted is known by its number.
        const std::optional<std::uint64_t> wanted = wanted_ && *wanted_ < frames_.size()
                                                        ? std::optional(frames_[*wanted_].number)
                                                        : std::nullopt;
        wanted_.reset();
        if (isNew && records) {
            record(world);
        }
        if (wanted && !frames_.empty()) {
            const auto found =
                std::partition_point(frames_.begin(), frames_.end() - 1,
                                     [&](const Frame& it) { return it.number < *wanted; });
            shown_ = static_cast<std::size_t>(found - frames_.begin());
            number_ = found->number;
            changes_.reset();
            const Outcome restored = world.restore(found->snapshot, {runsHooks});
            isOnFrame_ = restored;
            problem = restored.message();
        }
    }

    TESSERA_LOCAL void record(World& world) {
        Frame frame;
        const auto drop = [&](Frame& old) {
            bytes_ -= old.bytes;
            // Its memory serves for the new one.
            frame = std::move(old);
        };
        // Going on from an earlier frame gives up those after it.
        for (; frames_.size() > shown_ + 1; frames_.pop_back()) {
            drop(frames_.back());
        }
        if (!frames_.empty() && bytes_ + frames_.back().bytes > budget) {
            drop(frames_.front());
            frames_.pop_front();
        }
        shown_ = frames_.empty() ? 0 : frames_.size() - 1;
        changes_.reset();
        isOnFrame_ = false;
        const Outcome taken = world.snapshot(frame.snapshot);
        frame.number = ++number_;
        frame.bytes = frame.snapshot.memoryUse();
        if (!taken || frame.bytes > budget) {
            records = false;
            problem = "Cannot record: " + (taken ? "one frame takes " + bytesText(frame.bytes) +
                                                       ", and the budget is " + bytesText(budget)
                                                 : taken.message());
            return;
        }
        for (bytes_ += frame.bytes; bytes_ > budget; frames_.pop_front()) {
            bytes_ -= frames_.front().bytes;
        }
        frames_.push_back(std::move(frame));
        shown_ = frames_.size() - 1;
        isOnFrame_ = true;
    }

    std::deque<Frame> frames_;
    std::size_t bytes_ = 0;
    /// The position of the last frame that was recorded or restored.
    std::size_t shown_ = 0;
    /// Whether no update has run since.
    bool isOnFrame_ = false;
    std::uint64_t number_ = 0;
    std::optional<std::size_t> wanted_;
    std::optional<Differences> changes_;
    bool isNewFrame_ = false;
    bool isStepping_ = false;
};

} // namespace tessera::detail::inspector

#include "../detail/macros_restore.hpp"

#endif
