// The engine rows: a town's frame, its single loops, and what builds, changes and destroys it.
#pragma once

#include "workloads/engine_town.hpp"
#include "workloads/fresh.hpp"

namespace bench::engine {

inline constexpr std::size_t settlingFrames = 40;

// A town that has been played for a while.
template <class World>
class PlayedTrial : public Trial {
public:
    explicit PlayedTrial(std::size_t size) : town(size) {
        town.build();
        for (std::size_t i = 0; i < settlingFrames; ++i) {
            town.frame();
        }
    }

    // The other contestants have had the caches since the last round.
    void prepare() override { town.frame(); }
    std::uint64_t checksum() override { return town.checksum(); }

protected:
    Town<World> town;
};

template <class World>
class FrameTrial : public PlayedTrial<World> {
public:
    explicit FrameTrial(std::size_t entities)
        : PlayedTrial<World>(entities), size(entities), frames(repeatsFor(200'000, entities)) {}

    void run() override {
        for (std::size_t i = 0; i < frames; ++i) {
            this->town.frame();
        }
    }

    std::size_t operations() const override { return frames * size; }

private:
    std::size_t size;
    std::size_t frames;
};

// One of the frame's loops, just after a frame has changed the world. It is repeated only where a
// single pass is too short to time.
template <class World, class Lead, void (Town<World>::*loop)()>
class LoopTrial : public PlayedTrial<World> {
public:
    explicit LoopTrial(std::size_t size)
        : PlayedTrial<World>(size), passes(repeatsFor(100'000, size)) {}

    void prepare() override {
        matches = std::max<std::size_t>(this->town.template count<Lead>(), 1);
        PlayedTrial<World>::prepare();
    }

    void run() override {
        for (std::size_t i = 0; i < passes; ++i) {
            (this->town.*loop)();
        }
    }

    std::size_t operations() const override { return passes * matches; }

private:
    std::size_t passes;
    std::size_t matches = 0;
};

template <class World>
class BuildTrial : public FreshTrial<Town<World>> {
public:
    using FreshTrial<Town<World>>::FreshTrial;

    void run() override { this->population->build(); }
};

// Weighed, not timed. A few frames have the libraries set up what they keep for loops.
template <class World>
class MemoryTrial : public FreshTrial<Town<World>> {
public:
    using FreshTrial<Town<World>>::FreshTrial;

    void run() override {
        this->population->build();
        for (int i = 0; i < 4; ++i) {
            this->population->frame();
        }
    }
};

// One loop gives everybody a component, and the next takes it from most of them again.
template <class World>
class InLoopTrial : public FreshTrial<Town<World>> {
public:
    using FreshTrial<Town<World>>::FreshTrial;

    void prepare() override {
        FreshTrial<Town<World>>::prepare();
        this->population->build();
    }

    void run() override {
        using Entity = typename World::Entity;
        World& world = this->population->world;
        world.template edit<const Pose>([&](Entity entity, const Pose& pose) {
            world.emplace(entity, Shield{static_cast<int>(pose.position[0])});
        });
        world.template edit<Shield>([&](Entity entity, Shield& shield) {
            if (shield.framesLeft != 0) {
                world.template remove<Shield>(entity);
            }
        });
    }
};

// Trees of 16, each four levels deep below its root. In a live world, an entity with the same
// types and no links comes and goes before each pass. That is timed too.
template <class World, bool isLive>
class PropagateTrial : public Trial {
public:
    explicit PropagateTrial(std::size_t size) : town(size), passes(repeatsFor(100'000, size)) {
        for (Slot slot = 0; slot < size; ++slot) {
            const auto entity = town.handles[slot] = town.world.create();
            town.world.emplace(entity, Local{float(slot % 5U), 1});
            town.world.emplace(entity, Global{float(slot % 9U), 0});
            if (const Slot rank = slot % 16; rank != 0) {
                town.world.setParent(entity, town.handles[slot - rank + (rank - 1) / 2]);
            }
        }
    }

    void prepare() override { town.world.propagate(); }
    void run() override {
        for (std::size_t i = 0; i < passes; ++i) {
            if constexpr (isLive) {
                const auto lone = town.world.create();
                town.world.emplace(lone, Local{});
                town.world.emplace(lone, Global{});
                town.world.destroy(lone);
            }
            town.world.propagate();
            clobberMemory();
        }
    }

    std::size_t operations() const override { return passes * town.handles.size(); }

    std::uint64_t checksum() override {
        std::uint64_t sum = 0;
        town.world.template each<const Global>(
            [&sum](const Global& it) { sum += scramble(whole(it.x * 16 + it.y)); });
        return sum;
    }

private:
    Town<World> town;
    std::size_t passes;
};

template <class World>
void enterAll(Contestant who) {
    enter<FrameTrial<World>>("engine-frame", who);
    enter<BuildTrial<World>>("engine-build", who);
    enter<MemoryTrial<World>>("memory-engine", who);
    enter<DestroyTrial<Town<World>, &Town<World>::build>>("engine-destroy", who);
    enter<InLoopTrial<World>>("engine-in-loop", who);
    enter<PropagateTrial<World, false>>("engine-propagate", who);
    enter<PropagateTrial<World, true>>("engine-propagate-live", who);
    enter<LoopTrial<World, Skeleton, &Town<World>::animate>>("engine-large", who);
    enter<LoopTrial<World, Speaker, &Town<World>::listen>>("engine-rare", who);
}

} // namespace bench::engine
