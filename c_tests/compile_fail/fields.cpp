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

#ifdef REJECT_two_lists // "ambiguous"
TESSERA_FIELDS(Outer, number);
namespace tessera {
TESSERA_FIELDS(Outer, number);
}
#endif

void use(tessera::World& world) {
    world.registerComponent<Outer>("Outer");
}
