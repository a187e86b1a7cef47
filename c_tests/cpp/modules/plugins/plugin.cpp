#include "../shared.hpp"

// Goes with the plugin.
struct Spark {
    Tally* tally;

    explicit Spark(Tally& kept) : tally(&kept) {}
    Spark(const Spark&) = default;
    ~Spark() { ++tally->destroyed; }

    void Update(float /*dt*/) const { ++tally->systemRuns; }
    bool onRemove() const {
        ++tally->hooksRun;
        return false;
    }
};

// Outlives it.
struct Score {
    int points;
};

template <>
struct tessera::ComponentTraits<Score> {
    static constexpr bool persistent = true;
};

namespace {

struct State {
    int value;
};

struct Body {
    double x, y, z;
};

void install(tessera::World& world, tessera::Entity entity, Tally& tally) {
    world.registerComponent<Score>("Score").throwIfFailed();
    world.registerComponent<Spark>("Spark").throwIfFailed();
    world.emplace<Spark>(entity, tally);
    world.emplaceSingleton<Spark>(tally);
    world.emplaceOrGet<Score>(entity, 0);
    world.onAdd<Mass>([&tally](tessera::Entity, Mass&) { ++tally.observed; });
    world.addSystem<Score>({"score"}, [](Score& score) { ++score.points; }).throwIfFailed();
}

} // namespace

extern "C" __attribute__((visibility("default"))) const Plugin* plugin() {
    using tessera::Entity;
    using tessera::World;
    static const Plugin table{
        tessera::thisModule(),
        [](World& world, Entity entity) {
            world.emplace<Label>(entity, "a label too long to be stored inside its string");
            world.emplace<Mass>(entity, 7);
        },
        [](const World& world, Entity entity) {
            const Mass* mass = world.get<Mass>(entity);
            return mass != nullptr ? mass->grams : -1;
        },
        [](World& world) { return world.registerComponent<Body>("Body"); },
        [](World& world, Entity entity, int value) { world.emplace<State>(entity, value); },
        &install,
        [](World& world, Entity entity) { return world.get<Score>(entity)->points; },
    };
    return &table;
}
