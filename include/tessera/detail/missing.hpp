// What `at` does when there is nothing to refer to.
#ifndef TESSERA_DETAIL_MISSING_HPP
#define TESSERA_DETAIL_MISSING_HPP

#include <cstdio>
#include <cstdlib>

#include "../entity.hpp"
#include "../result.hpp"
#include "identity.hpp"

namespace tessera::detail {

/// Fails as `Result::value` does, with the entity and the type in the message.
[[noreturn]] TESSERA_LOCAL TESSERA_NOINLINE TESSERA_COLD void failToFind(const tsr_world* world,
                                                                         tsr_entity bits, Tag tag) {
    const Entity entity(bits);
    tsr_entity living = TSR_NULL_ENTITY;
    tsr_world_handle(world, entity.index(), &living);
    const bool isAlive = entity && living == bits;
    tsr_error error{};
    error.status = isAlive ? TSR_ERR_ABSENT : TSR_ERR_STALE;
    std::snprintf(error.message, sizeof error.message, "entity %u:%u %s no %s",
                  unsigned{entity.index()}, unsigned{entity.generation()},
                  isAlive ? "has" : "is not alive, and so has", tag->key->spelling);
    Outcome(error).throwIfFailed();
    std::abort();
}

} // namespace tessera::detail

#endif
