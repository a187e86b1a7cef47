// The members of World that run systems.
#ifndef TESSERA_SYSTEMS_WORLD_METHODS_HPP
#define TESSERA_SYSTEMS_WORLD_METHODS_HPP

#include "../detail/binding.hpp"

namespace tessera::detail {

template <class Self>
class SystemMethods {};

/// Runs when a module first uses `T` in a world, and again at its next use if it fails.
template <class T, class Self>
tsr_status addDefaultSystems(Self& /*world*/, tsr_type /*type*/) {
    return TSR_OK;
}

} // namespace tessera::detail

#endif
