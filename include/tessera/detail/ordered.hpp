// Loops in the order of a packed type's array.
#ifndef TESSERA_DETAIL_ORDERED_HPP
#define TESSERA_DETAIL_ORDERED_HPP

#include "consume.hpp"

namespace tessera::detail {

/// Holds a packed type's order still while it lives.
class Pin {
public:
    Pin(tsr_world* world, tsr_type type) noexcept
        : world_(world), type_(type), held_(tsr_world_pin(world, type) == TSR_OK) {}
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() {
        if (held_) {
            tsr_world_unpin(world_, type_);
        }
    }

    explicit operator bool() const noexcept { return held_; }

private:
    tsr_world* world_;
    tsr_type type_;
    bool held_;
};

/// Says whether the loop could run. `query` is the one that has these terms, if any has.
template <class Lead, class... Terms, class Body>
TESSERA_LOCAL bool runInOrder(tsr_world* world, const tsr_query* query, Body& body) {
    static_assert(isPacked<ComponentOf<Lead>>, "a loop can follow only a packed type's order");
    static_assert((TermTraits<Lead>::flags & (TSR_TERM_WITHOUT | TSR_TERM_OPTIONAL)) == 0,
                  "the term whose order a loop follows must be required");
    FoundTerms<Lead, Terms...> found(world, query);
    const tsr_type lead = found.terms[0].type_id;
    const Pin pin(world, lead);
    if (pin) {
        Walk walk;
        walk.watch(world, specList<SpecOf<Lead>, SpecOf<Terms>...>);
        walk.began(
            tsr_cursor_begin_ordered(&walk.cursor, world, found.terms, 1 + sizeof...(Terms), lead));
        if (walk.advance(wholeSpan)) {
            runConsuming<EntityVisitor, Lead, Terms...>(query, walk, TSR_OK, body);
        }
    }
    return pin || (world != nullptr && lead == TSR_NO_TYPE);
}

} // namespace tessera::detail

#endif
