#include "contestants/tessera/stage.hpp"

#include <new>
#include <sstream>

namespace bench::scene {
namespace {

// An allocator that knows the most that it has had out.
struct Scale {
    std::size_t bytes = 0;
    std::size_t peak = 0;

    tessera::WorldOptions options() {
        tessera::WorldOptions made;
        made.memory.user_data = this;
        made.memory.allocate = [](std::size_t size, std::size_t alignment, void* user) {
            Scale& scale = *static_cast<Scale*>(user);
            scale.bytes += size;
            scale.peak = std::max(scale.peak, scale.bytes);
            return ::operator new(size, std::align_val_t(alignment), std::nothrow);
        };
        made.memory.deallocate = [](void* memory, std::size_t size, std::size_t alignment,
                                    void* user) {
            static_cast<Scale*>(user)->bytes -= size;
            ::operator delete(memory, std::align_val_t(alignment));
        };
        return made;
    }
};

struct JsonStage : TesseraStage {
    using TesseraStage::TesseraStage;
    // Rewinding it keeps its buffer. Every save of a trial has the same length.
    using Text = std::stringstream;

    void save(Text& text) const {
        text.clear();
        require(static_cast<bool>(world.saveJson(text.seekp(0))), "save with Tessera");
    }
    void load(Text& text) {
        text.clear();
        require(static_cast<bool>(world.loadJson(text.seekg(0))), "load with Tessera");
    }
};

struct WeighedStage : Scale, JsonStage {
    WeighedStage() : JsonStage(options()) {}
};

// Holds a trial against itself at a tenth of the size: a ratio of 1 is linear growth.
template <class Stage, Way way, std::size_t divisor>
struct ScaledJsonTrial : JsonTrial<Stage, way> {
    explicit ScaledJsonTrial(std::size_t entities) : JsonTrial<Stage, way>(entities / divisor) {}

    std::uint64_t checksum() override {
        JsonTrial<Stage, way>::checksum();
        return 0;
    }
};

// The most that the world has during the call, beyond what it had before.
template <Way way, std::size_t divisor>
struct PeakTrial : ScaledJsonTrial<WeighedStage, way, divisor> {
    using ScaledJsonTrial<WeighedStage, way, divisor>::ScaledJsonTrial;
    std::size_t growth = 0;

    void run() override {
        Scale& scale = way == Way::Save ? this->original : *this->loaded;
        const std::size_t before = scale.peak = scale.bytes;
        JsonTrial<WeighedStage, way>::run();
        growth = scale.peak - before;
    }
    double ownFigure() const override {
        return static_cast<double>(growth) / static_cast<double>(this->size);
    }
};

template <Way way>
void enterJson(const std::string& row) {
    const Contestant tenth{"a tenth", Side::Reference};
    enter<JsonTrial<JsonStage, way>>(row.c_str(), tesseraEach);
    enter<ScaledJsonTrial<JsonStage, way, 1>>((row + "-growth").c_str(), tesseraEach);
    enter<ScaledJsonTrial<JsonStage, way, 10>>((row + "-growth").c_str(), tenth);
    enter<PeakTrial<way, 1>>(("memory-" + row + "-growth").c_str(), tesseraEach);
    enter<PeakTrial<way, 10>>(("memory-" + row + "-growth").c_str(), tenth);
}

const Entries entries([] {
    enterJson<Way::Save>("json-save");
    enterJson<Way::Load>("json-load");
});

} // namespace
} // namespace bench::scene
