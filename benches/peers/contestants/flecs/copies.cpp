#include "contestants/flecs/stage.hpp"

namespace bench::scene {
namespace {

// An instance gets its own copy of each component, which is flecs's default.
struct PrefabStage : FlecsStage {
    FlecsStage& library() { return *this; }

    Entity createPrefab(Entity parent) const {
        const flecs::entity made = world.prefab();
        return parent == 0 ? made : made.child_of(parent);
    }
    void instantiate(Entity root) const { ecs_new_w_pair(world, EcsIsA, root); }
    // Queries pass over prefabs.
    void dropPrefab(Entity /*root*/) const {}
};

const Entries entries([] {
    enter<InstantiateTrial<PrefabStage>>("instantiate", {"flecs", Side::Peer});
    enter<InstantiateTrial<PrefabStage>>("instantiate-across", {"flecs", Side::Peer});
});

} // namespace
} // namespace bench::scene
