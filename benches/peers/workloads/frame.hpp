// A frame: four systems, then 1% of entities replaced, 1% gaining or losing Burning, 5% read.
#pragma once

#include "workloads/population.hpp"

namespace bench {

inline constexpr std::size_t settlingFrames = 60;

template <class World, template <Owns, class...> class Loop, Build build>
class FrameTrial : public Trial {
public:
    explicit FrameTrial(std::size_t size)
        : population(size), move(population.world), hurt(population.world),
          animate(population.world), burn(population.world), onePercent(size / 100),
          frames(std::min<std::size_t>(repeatsFor(500'000, size), 10)) {
        population.template fill<build>();
        for (std::size_t i = 0; i < settlingFrames; ++i) {
            playUnmeasured();
        }
    }

    void prepare() override {
        // The other contestants have had the caches since the last round.
        playUnmeasured();
        plan(frames);
    }

    void run() override {
        for (std::size_t i = 0; i < frames; ++i) {
            play();
        }
    }

    std::size_t operations() const override { return frames * population.handles.size(); }
    std::uint64_t checksum() override { return population.checksum() + readTotal; }

private:
    static constexpr std::size_t readPercent = 5;

    // Draws the random numbers ahead, outside the measurement.
    void plan(std::size_t frameCount) {
        slots =
            random.draws(frameCount * onePercent * (2 + readPercent), population.handles.size());
        kinds = random.draws(frameCount * onePercent, kindCount);
        nextSlot = slots.data();
        nextKind = kinds.data();
    }

    void playUnmeasured() {
        plan(1);
        play();
    }

    // Raw pointers, so that at -O0 the time is the library's and not std::vector's.
    void play() {
        move.each(Move{});
        hurt.each(Hurt{});
        animate.each(Animate{});
        burn.each(Burn{});

        World& world = population.world;
        typename World::Entity* const handles = population.handles.data();
        const Slot* slot = nextSlot;
        for (const Slot* end = slot + onePercent; slot != end; ++slot) {
            world.destroy(handles[*slot]);
            handles[*slot] = makeOfKind<build>(world, *nextKind++, *slot);
        }
        for (const Slot* end = slot + onePercent; slot != end; ++slot) {
            if (world.template has<Burning>(handles[*slot])) {
                world.template remove<Burning>(handles[*slot]);
            } else {
                world.add(handles[*slot], Burning::of(*slot));
            }
        }
        std::uint64_t sum = 0;
        for (const Slot* end = slot + onePercent * readPercent; slot != end; ++slot) {
            sum += sample(world.template read<Position>(handles[*slot]));
        }
        readTotal += sum;
        nextSlot = slot;
    }

    Population<World> population;
    Loop<Owns::All, Position, const Velocity> move;
    Loop<Owns::All, Health, const Damage> hurt;
    Loop<Owns::First, Sprite, const Position> animate;
    Loop<Owns::Second, Health, const Burning> burn;
    std::size_t onePercent;
    std::size_t frames;
    Random random{4};
    std::vector<Slot> slots;
    std::vector<std::uint32_t> kinds;
    const Slot* nextSlot = nullptr;
    const std::uint32_t* nextKind = nullptr;
    std::uint64_t readTotal = 0;
};

template <class World, template <Owns, class...> class Loop>
void enterFrames(Contestant who) {
    enter<FrameTrial<World, Loop, Build::Spawned>>("frame-spawned", who);
    enter<FrameTrial<World, Loop, Build::Scattered>>("frame-scattered", who);
}

template <class World, template <Owns, class...> class Loop>
void enterDebugFrame(Contestant who) {
    enter<FrameTrial<World, Loop, Build::Spawned>>("frame-debug", who);
}

} // namespace bench
