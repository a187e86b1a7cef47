#include "states.hpp"

bool addStatesOfOtherFile(World& world, Entity entity) {
    return addPrivateStates(world, entity) && world.emplace<Shared>(entity, 7);
}
