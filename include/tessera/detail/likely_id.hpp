// Letting a call on a type begin before the lookup of its id has ended.
//
// An add waits on a chain of loads, from the world to the id and from there to the page. With a
// guess at the id, a processor works on both halves at once. No result depends on the guess.
#ifndef TESSERA_DETAIL_LIKELY_ID_HPP
#define TESSERA_DETAIL_LIKELY_ID_HPP

#include "config.hpp"

namespace tessera::detail {

/// The id that `T` got when this module last registered it, with any world and on any thread.
template <class T>
TESSERA_PER_MODULE inline tsr_type likelyId = TSR_NO_TYPE;

#if defined(__GNUC__) && defined(__OPTIMIZE__)
TESSERA_INLINE void setLikely(tsr_type& likely, tsr_type id) noexcept {
    __atomic_store_n(&likely, id, __ATOMIC_RELAXED);
}

/// Gives `id`, as a copy of `likely` if that is right.
TESSERA_INLINE tsr_type foreseen(tsr_type id, const tsr_type& likely) noexcept {
    const tsr_type guess = __atomic_load_n(&likely, __ATOMIC_RELAXED);
    tsr_type result = guess;
    // These keep a compiler from seeing that the two are one, and from doing without the branch.
    __asm__("" : "+r"(result));
    if (!TESSERA_LIKELY(guess == id)) {
        result = id;
        __asm__ volatile("" : "+r"(result));
    }
    return result;
}
#else
TESSERA_INLINE void setLikely(tsr_type& /*likely*/, tsr_type /*id*/) noexcept {}

TESSERA_INLINE tsr_type foreseen(tsr_type id, const tsr_type& /*likely*/) noexcept {
    return id;
}
#endif

} // namespace tessera::detail

#endif
