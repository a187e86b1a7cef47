// Members that TESSERA_FIELDS refuses.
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

void use(tessera::World& world) {
    world.registerComponent<Outer>("Outer");
}
