// What happens to a wide world: building it, frames, mass destruction, many kinds, and waves.
#pragma once

#include "workloads/frame.hpp"
#include "workloads/growth.hpp"
#include "workloads/wide_world.hpp"

namespace bench {

template <class World, template <Owns, class...> class Loop>
class WideTrial : public Trial {
public:
    // `chosen` gives each slot's kind.
    WideTrial(std::vector<std::uint32_t> chosen, std::size_t kindTotal, Build how)
        : kindOf(std::move(chosen)), handles(kindOf.size()), build(how) {
        for (std::size_t number = 0; number < kindTotal; ++number) {
            kinds.push_back(wideKind(number));
        }
    }

    WideTrial(std::size_t size, Build how)
        : WideTrial(Random(5).draws(size, wideKindCount), wideKindCount, how) {}

    // Builds the world from nothing and runs its systems once, so that their caches are weighed.
    void run() override {
        open();
        populate();
    }

    void release() override { wide.reset(); }
    std::size_t operations() const override { return handles.size(); }

    std::uint64_t checksum() override {
        std::uint64_t sum = 0;
        for (Slot slot = 0; slot < handles.size(); ++slot) {
            if (wide->world.alive(handles[slot])) {
                sum += Calls::checksum(wide->world, handles[slot], kinds[kindOf[slot]], slot);
            }
        }
        return sum;
    }

protected:
    using Calls = WideCalls<World>;

    void open() { wide = std::make_unique<WideWorld<World, Loop>>(); }

    void populate() {
        for (Slot slot = 0; slot < handles.size(); ++slot) {
            make(slot);
        }
        wide->runSystems();
    }

    void make(Slot slot) {
        handles[slot] = build == Build::Scattered
                            ? Calls::scatter(wide->world, kinds[kindOf[slot]], slot)
                            : Calls::spawn(wide->world, kindOf[slot], slot);
    }

    void destroy(const std::vector<Slot>& slots) {
        for (const Slot slot : slots) {
            wide->world.destroy(handles[slot]);
        }
    }

    std::vector<WideKind> kinds;
    std::vector<std::uint32_t> kindOf;
    std::vector<typename World::Entity> handles;
    Build build;
    std::unique_ptr<WideWorld<World, Loop>> wide;
};

template <class Base, Build how>
class WideBuildTrial : public Base {
public:
    explicit WideBuildTrial(std::size_t size) : Base(size, how) {}
};

// All 50 systems, then 1% of entities replaced.
template <class Base, Build how>
class WideFrameTrial : public Base {
public:
    explicit WideFrameTrial(std::size_t size) : Base(size, how) {
        Base::run();
        play(settlingFrames);
    }

    void prepare() override { play(1); }
    void run() override { play(framesPerRun); }
    void release() override {}
    std::size_t operations() const override { return framesPerRun * this->handles.size(); }

private:
    static constexpr std::size_t framesPerRun = 5;

    void play(std::size_t frames) {
        const std::size_t size = this->handles.size();
        for (std::size_t frame = 0; frame < frames; ++frame) {
            this->wide->runSystems();
            for (std::size_t i = 0; i < size / 100; ++i) {
                const Slot slot = random.below(size);
                this->wide->world.destroy(this->handles[slot]);
                this->kindOf[slot] = random.below(wideKindCount);
                this->make(slot);
            }
        }
    }

    Random random{6};
};

template <class Base>
class WideDestroyTrial : public Base {
public:
    explicit WideDestroyTrial(std::size_t size)
        : Base(size, Build::Spawned), doomed(doomedSlots(size)) {}

    void prepare() override { Base::run(); }
    void run() override { this->destroy(doomed); }
    std::size_t operations() const override { return doomed.size(); }

private:
    std::vector<Slot> doomed;
};

// Scattered, since `spawn` needs its kind at compile time.
template <class Base>
class ManyKindsTrial : public Base {
public:
    explicit ManyKindsTrial(std::size_t kindTotal)
        : Base(oneToThreeOfEach(kindTotal), kindTotal, Build::Scattered) {}

    std::size_t operations() const override { return this->kinds.size(); }

private:
    static std::vector<std::uint32_t> oneToThreeOfEach(std::size_t kindTotal) {
        std::vector<std::uint32_t> chosen;
        for (std::uint32_t kind = 0; kind < kindTotal; ++kind) {
            chosen.insert(chosen.end(), 1 + kind % 3, kind);
        }
        return chosen;
    }
};

// Each wave spawns three kinds that no other has, and dies before the next. The last stays at its
// peak, so the memory is that of one wave and whatever the others left behind.
template <class Base>
class WavesTrial : public Base {
public:
    explicit WavesTrial(std::size_t peak)
        : Base(peak, Build::Spawned), order(shuffledSlots(peak)) {}

    void run() override {
        this->open();
        for (std::uint32_t wave = 0; wave < waveCount; ++wave) {
            if (wave > 0) {
                this->destroy(order);
            }
            for (Slot slot = 0; slot < order.size(); ++slot) {
                const std::uint32_t kind = wave * kindsPerWave + order[slot] % kindsPerWave;
                this->kindOf[slot] = kind % wideKindCount;
            }
            this->populate();
        }
    }

private:
    static constexpr std::uint32_t waveCount = 30;
    static constexpr std::uint32_t kindsPerWave = 3;
    std::vector<Slot> order;
};

template <class World, template <Owns, class...> class Loop>
void enterWideFrames(Contestant who) {
    using Base = WideTrial<World, Loop>;
    enter<WideFrameTrial<Base, Build::Spawned>>("wide-frame-spawned", who);
    enter<WideFrameTrial<Base, Build::Scattered>>("wide-frame-scattered", who);
}

template <class World, template <Owns, class...> class Loop>
void enterWide(Contestant who) {
    using Base = WideTrial<World, Loop>;
    enterWideFrames<World, Loop>(who);
    enter<WideDestroyTrial<Base>>("wide-destroy", who);
    enterWithMemory<WideBuildTrial<Base, Build::Spawned>>("wide-spawned", who);
    enterWithMemory<WideBuildTrial<Base, Build::Scattered>>("wide-scattered", who);
    enterWithMemory<ManyKindsTrial<Base>>("many-kinds", who);
    enterWithMemory<WavesTrial<Base>>("waves", who);
}

} // namespace bench
