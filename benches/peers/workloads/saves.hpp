// Copying a whole mixed world out and back: snapshots in memory, and saves to a stream.
//
// A `Keeper` holds the copy. It has keep(world), and bringBack(world), which replaces the world's
// contents and keeps its handles. The world adapter also has disturb(), which runs Nudge.
#pragma once

#include "workloads/population.hpp"

#include <sstream>

namespace bench {

// The stream of every contestant. Rewinding it keeps its buffer.
class RewoundStream {
public:
    std::ostream& forWriting() { return stream.seekp(0); }

    std::istream& forReading() {
        stream.clear();
        return stream.seekg(0);
    }

private:
    std::stringstream stream{std::ios::in | std::ios::out | std::ios::binary};
};

enum class Way : std::uint8_t { Out, Back };

template <class World, class Keeper, Way way>
class CopyTrial : public Trial {
public:
    explicit CopyTrial(std::size_t size) : population(size) {
        population.template fill<Build::Spawned>();
        if (way == Way::Back) {
            keeper.keep(population.world);
        }
    }

    // Leaves the copy and the world different, so that no run has nothing to do.
    void prepare() override { population.world.disturb(); }

    void run() override {
        if (way == Way::Out) {
            keeper.keep(population.world);
        } else {
            keeper.bringBack(population.world);
        }
    }

    std::size_t operations() const override { return population.handles.size(); }

    std::uint64_t checksum() override {
        if (way == Way::Out) {
            population.world.disturb();
            keeper.bringBack(population.world);
        }
        return population.checksum();
    }

protected:
    Population<World> population;
    Keeper keeper;
};

// What CopyTrial does to every Position between copies.
struct Nudge {
    void operator()(Position& p) const { p.z += 1; }
};

// Holds a trial against itself at a tenth of the size: a ratio of 1 is linear growth. The two
// worlds differ, so each is checked against what it held when it was copied.
template <class World, class Keeper, Way way, std::size_t divisor>
class ScaledTrial : public CopyTrial<World, Keeper, way> {
public:
    explicit ScaledTrial(std::size_t size)
        : ScaledTrial::CopyTrial(size / divisor), kept(this->population.checksum()) {}

    std::uint64_t checksum() override {
        if (way == Way::Out) {
            kept = this->population.checksum();
        }
        require(ScaledTrial::CopyTrial::checksum() == kept, "bring back what was kept");
        return 0;
    }

private:
    std::uint64_t kept;
};

template <class World, class Keeper, Way way>
void enterScaled(const char* row) {
    enter<ScaledTrial<World, Keeper, way, 1>>(row, tesseraEach);
    enter<ScaledTrial<World, Keeper, way, 10>>(row, {"a tenth", Side::Reference});
}

} // namespace bench
