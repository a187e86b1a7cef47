// Each file that includes this gets private types of the same names and sizes.
#ifndef TESSERA_TESTS_STATES_HPP
#define TESSERA_TESTS_STATES_HPP

#include "world_values.hpp"

namespace {

template <Layout L>
struct State : Plain<L> {};

template <Layout L>
struct OwningState {
    Owner<L> held{1};
};

template <Layout... Layouts>
bool addInLayouts(World& world, Entity entity) {
    return (
        (world.emplace<State<Layouts>>(entity) && world.emplace<OwningState<Layouts>>(entity)) &&
        ...);
}

} // namespace

/// Adds nine types, and says whether the entity lacked them all.
static bool addPrivateStates(World& world, Entity entity) {
    struct State {
        long long number;
    };
    return world.emplace<State>(entity) &&
           addInLayouts<Layout::Auto, Layout::Indexed, Layout::Pooled, Layout::Packed>(world,
                                                                                       entity);
}

/// The same type in both files.
struct Shared {
    int number;
};

bool addStatesOfOtherFile(World& world, Entity entity);

#endif
