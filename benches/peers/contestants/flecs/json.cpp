#define BENCH_FLECS_JSON
#include "contestants/flecs/stage.hpp"

namespace bench::scene {
namespace {

struct JsonStage : FlecsStage {
    using Text = flecs::string;

    JsonStage() {
        world.component<Transform>().member<float>("x").member<float>("y").member<float>("z");
        world.component<Stats>().member<int>("health").member<int>("armour");
        world.component<Image>()
            .member<float>("width")
            .member<float>("height")
            .member<std::uint32_t>("texture")
            .member<std::uint32_t>("frame");
    }

    Entity create() const { return ecs_new(world); }
    void save(Text& text) const { text = flecs::string(ecs_world_to_json(world, nullptr)); }
    void load(const Text& text) const {
        require(ecs_world_from_json(world, text.c_str(), nullptr) != nullptr, "load with flecs");
    }
};

const Entries entries([] {
    enter<JsonTrial<JsonStage, Way::Save>>("json-save", {"flecs", Side::Peer});
    enter<JsonTrial<JsonStage, Way::Load>>("json-load", {"flecs", Side::Peer});
});

} // namespace
} // namespace bench::scene
