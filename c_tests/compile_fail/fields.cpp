// Members that TESSERA_FIELDS refuses, and places where it would have no effect.
#include <tessera.hpp>

struct Inner {
    int value;
};

struct Outer {
    int number;
    int* pointer;
    Inner inner;
    const int fixed;
};

#ifdef REJECT_a_pointer // "a field must be a number"
TESSERA_FIELDS(Outer, pointer);
#endif

#ifdef REJECT_an_undescribed_struct // "a field must be a number"
TESSERA_FIELDS(Outer, inner);
#endif

#ifdef REJECT_a_constant // "neither const nor a reference"
TESSERA_FIELDS(Outer, fixed);
#endif

#ifdef REJECT_another_namespace // "has no effect here"
namespace saving {
TESSERA_FIELDS(Outer, number);
}
#endif

#ifdef REJECT_an_enclosing_namespace // "has no effect here"
namespace game {
namespace items {
struct Sword {
    int edge;
};
} // namespace items
TESSERA_FIELDS(items::Sword, edge);
} // namespace game
#endif

#ifdef REJECT_a_member_that_is_no_friend // "has no effect here"
struct Forgetful {
    int number;
    TESSERA_FIELDS(Forgetful, number);
};
#endif

#ifdef REJECT_a_vector_of_bools // "have no addresses"
struct Flags {
    std::vector<bool> flags;
};
TESSERA_FIELDS(Flags, flags);
void useFlags(tessera::World& world) {
    world.spawn(Flags{});
}
#endif

#ifdef REJECT_a_multimap // "must have unique keys"
#include <map>
struct Index {
    std::multimap<int, int> entries;
};
TESSERA_FIELDS(Index, entries);
void useIndex(tessera::World& world) {
    world.spawn(Index{});
}
#endif

#ifdef REJECT_an_enum_named_too_late // "TESSERA_ENUM has no effect here"
enum class Side { Left, Right };
struct Hand {
    Side side;
};
TESSERA_FIELDS(Hand, side);
constexpr auto used = tessera::detail::fieldList<Hand>;
TESSERA_ENUM(Side, Left, Right);
#endif

#ifdef REJECT_two_lists // "ambiguous"
TESSERA_FIELDS(Outer, number);
namespace tessera {
TESSERA_FIELDS(Outer, number);
}
#endif

void use(tessera::World& world) {
    world.registerComponent<Outer>("Outer");
}
