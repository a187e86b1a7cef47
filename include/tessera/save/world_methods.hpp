// The members of World that save, load, snapshot and restore it.
#ifndef TESSERA_SAVE_WORLD_METHODS_HPP
#define TESSERA_SAVE_WORLD_METHODS_HPP

#include "../detail/binding.hpp"

namespace tessera::detail {

template <class Self>
class SaveMethods {};

/// Runs when a module first uses `T` in a world, and again at its next use if it fails.
template <class T, class Self>
tsr_status describeForSaves(Self& /*world*/, tsr_type /*type*/, tsr_error* /*error*/) {
    return TSR_OK;
}

} // namespace tessera::detail

#endif
