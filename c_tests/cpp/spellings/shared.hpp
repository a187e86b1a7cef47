// Types that compilers spell in more than one way, or like another type.
#pragma once

#include <tessera.hpp>

template <class T, int Capacity = 8>
struct Ring {
    T items[Capacity];
};

template <auto Value>
struct Flag {
    int since;
};

template <class T>
struct Held {
    T value;
};

enum class Axis { X, Z = 12 };

/// Its mangled name has numbers that are no lengths, and a Z that opens no function.
template <Axis A, int N>
struct XYZ3 {
    int length;
};
using Lookalike = Held<XYZ3<Axis::Z, 3>>;

template <const int* Address>
struct At {
    int offset;
};
static const int origin = 0;

/// Each module has a function of this name, and so types that differ though their names do not.
static inline bool addPrivateTypes(tessera::World& world, tessera::Entity entity) {
    struct Step {
        int number;
    };
    return !world.has<Step>(entity) && world.emplace<Step>(entity) != nullptr &&
           world.emplace<Held<Step>>(entity) != nullptr &&
           world.emplace<At<&origin>>(entity) != nullptr;
}

/// Says whether the entity lacked its types.
using Add = bool (*)(tessera::World&, tessera::Entity);

struct Plugin {
    Add ring, unsignedFlag, lookalike, privateTypes;
};

/// The name of `Ring<char>` in a file that first wrote it another way.
std::string_view ringNameElsewhere();
