// Misuse of a World that the compiler catches. Outside the guards is each one's cure.
#include <memory>
#include <vector>

#include <tessera.hpp>

struct Position {
    float x, y;
};

struct Inventory {
    std::vector<std::unique_ptr<int>> items;
};

struct Sprite {
    int depth;

    static bool SortCompare(const Sprite& a, const Sprite& b) { return a.depth < b.depth; }
};

#ifdef REJECT_a_claimed_copy_of_unique_ptrs // "copyValues"
#else
template <>
struct tessera::ComponentTraits<Inventory> {
    static constexpr bool copyable = false;
};
#endif

#ifdef REJECT_a_sorted_type_that_is_not_packed // "a type with SortCompare must be packed"
template <>
struct tessera::ComponentTraits<Sprite> {
    static constexpr Layout layout = Layout::Pooled;
};
#endif

struct Anchor {
    Anchor() = default;
    Anchor(Anchor&&) = delete;
#ifdef REJECT_initialize_by_reference // "Initialize takes a tessera::World*"
    void Initialize(tessera::World& /*world*/) {}
#else
    void Initialize(tessera::World* /*world*/) {}
#endif
};

#ifdef REJECT_packing_an_immovable_type // "a packed type must be move-constructible"
template <>
struct tessera::ComponentTraits<Anchor> {
    static constexpr Layout layout = Layout::Packed;
};
#endif

void use(tessera::World& world, const tessera::World& constant, tessera::Entity entity) {
    world.emplace<Inventory>(entity);
    world.emplace<Anchor>(entity);
    world.emplace<Sprite>(entity, 1);
    world.eachInOrder<Sprite, Position>([](Sprite&, Position&) {});
    constant.each<Position>([](const Position&) {});

#ifdef REJECT_writing_through_a_const_world // "a loop's body takes each term's value"
    constant.each<Position>([](Position&) {});
#endif
#ifdef REJECT_a_body_with_its_terms_swapped // "a loop's body takes each term's value"
    world.each<Sprite, Position>([](Position&, Sprite&) {});
#endif
#ifdef REJECT_following_the_order_of_an_unpacked_type // "only a packed type's order"
    world.eachInOrder<Position, Sprite>([](Position&, Sprite&) {});
#endif
#ifdef REJECT_a_span_of_an_unpacked_type // "only a packed type's values are contiguous"
    world.getSparseSet<Position>().values();
#endif
#ifdef REJECT_copying_a_world // "deleted"
    const tessera::World copy = constant;
#endif
}
