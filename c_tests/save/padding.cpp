// Every member of a type saved as bytes survives, and no padding reaches a save or the checksum.
// test-variant: optimised -O2
#include <cstdint>
#include <cstring>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

#include "saved_values.hpp"

// Define it to draw other layouts.
#ifndef FIRST_SEED
#define FIRST_SEED 0
#endif

namespace {

constexpr std::uint64_t draw(std::uint64_t seed, std::uint64_t which) {
    std::uint64_t bits = (seed * 8 + which + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9U;
    return (bits ^ bits >> 29) >> 16;
}

/// Sets every bit of every member, and no other.
template <class T>
void mark(T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
        std::memset(&value, 0xFF, sizeof value);
    } else if constexpr (std::is_array_v<T>) {
        for (auto& element : value) {
            mark(element);
        }
    } else {
        value.markMembers();
    }
}

template <class T>
constexpr bool hasBitFields() {
    if constexpr (std::is_arithmetic_v<std::remove_all_extents_t<T>>) {
        return false;
    } else {
        return std::remove_all_extents_t<T>::bitFields;
    }
}

template <class A, class B, class C>
struct Three {
    A a;
    B b;
    C c;

    static constexpr bool bitFields = hasBitFields<A>() || hasBitFields<B>() || hasBitFields<C>();
    void markMembers() { mark(a), mark(b), mark(c); }
};

template <class A, unsigned Low, unsigned High>
struct Bits {
    unsigned low : Low;
    A a;
    unsigned : 3;
    unsigned high : High;

    static constexpr bool bitFields = true;
    void markMembers() { low = (1U << Low) - 1, mark(a), high = (1U << High) - 1; }
};

/// Its initializer lets a derived class put members in its tail.
template <class A>
struct Base {
    A a;
    char last = 0;
};

template <class A, class B>
struct Derived : Base<A> {
    char first;
    B b;

    static constexpr bool bitFields = hasBitFields<A>() || hasBitFields<B>();
    void markMembers() { mark(this->a), mark(this->last), mark(first), mark(b); }
};

template <class T>
struct Is {
    using Type = T;
};

template <std::uint64_t Seed, int Depth>
constexpr auto drawStruct();

template <std::uint64_t Seed, int Depth>
constexpr auto drawMember() {
    constexpr std::uint64_t shape = draw(Seed, 0) % 4;
    if constexpr (Depth == 0 || shape == 0) {
        using Numbers = std::tuple<char, short, int, float, double, unsigned char[3]>;
        return Is<std::tuple_element_t<draw(Seed, 1) % 6, Numbers>>();
    } else {
        using Inner = typename decltype(drawStruct<draw(Seed, 1), Depth - 1>())::Type;
        return Is<std::conditional_t<shape == 1, Inner, Inner[2 + draw(Seed, 2) % 9]>>();
    }
}

template <std::uint64_t Seed, int Depth>
constexpr auto drawStruct() {
    using A = typename decltype(drawMember<draw(Seed, 1), Depth>())::Type;
    using B = typename decltype(drawMember<draw(Seed, 2), Depth / 2>())::Type;
    using C = typename decltype(drawMember<draw(Seed, 3), 0>())::Type;
    constexpr std::uint64_t shape = draw(Seed, 0) % 8;
    if constexpr (shape == 0) {
        return Is<Bits<A, 1 + draw(Seed, 4) % 20, 1 + draw(Seed, 5) % 20>>();
    } else if constexpr (shape < 3) {
        return Is<Derived<A, B>>();
    } else {
        return Is < std::conditional_t<shape<6, Three<A, B, C>, Three<C, B, A>>>();
    }
}

using Bytes = std::vector<unsigned char>;

/// `mask` has the bits of the value's members.
void checkBytes(World& world, Entity entity, tessera::TypeId type, const Bytes& mask, bool known) {
    const auto value = [&] {
        void* found = nullptr;
        CHECK(tsr_world_get(world.native(), entity.bits(), type, &found) == TSR_OK);
        return static_cast<unsigned char*>(found);
    };
    std::mt19937 random(static_cast<unsigned>(mask.size()));
    Bytes given(mask.size());
    for (unsigned char& byte : given) {
        byte = static_cast<unsigned char>(random() | 0x11);
    }
    std::memcpy(value(), given.data(), given.size());
    const std::string bytes = saved(world);
    CHECK_DONE(load(world, bytes));
    unsigned char* loaded = value();
    for (std::size_t at = 0; at < mask.size(); ++at) {
        CHECK(loaded[at] == (known ? given[at] & mask[at] : given[at]));
    }
    if (!known) {
        CHECK_REFUSED(world.checksum().outcome(), Status::NotSavable, "may have padding");
        return;
    }
    const std::uint64_t sum = world.checksum().value();
    for (std::size_t at = 0; at < mask.size(); ++at) {
        loaded[at] |= static_cast<unsigned char>(~mask[at]);
    }
    CHECK(world.checksum().value() == sum && saved(world) == bytes);
    for (int tries = 0; tries < 20; ++tries) {
        const std::size_t at = random() % mask.size();
        loaded[at] ^= mask[at];
        CHECK((world.checksum().value() != sum) == (mask[at] != 0));
        loaded[at] ^= mask[at];
    }
}

template <class T>
void checkLayout(bool mayBeUnknown = false) {
#ifdef __clang__
    mayBeUnknown = T::bitFields || sizeof(T) > 4096;
#endif
    World world;
    CHECK(world.registerComponent<T>("T"));
    const Entity entity = world.create();
    const tessera::TypeId type = world.typeId<T>();
    Bytes mask(sizeof(T));
    CHECK(tsr_world_add(world.native(), entity.bits(), type, mask.data(), nullptr) == TSR_OK);
    mark(*reinterpret_cast<T*>(mask.data()));
    checkBytes(world, entity, type, mask, !mayBeUnknown || world.checksum().outcome());
}

template <std::size_t... Seed>
void checkDrawn(std::index_sequence<Seed...> /*seeds*/) {
    (checkLayout<typename decltype(drawStruct<FIRST_SEED + Seed, 2>())::Type>(), ...);
}

using Gapped = Three<int, char, char>;
using Solid = Three<float, float, float>;

#pragma GCC diagnostic ignored "-Wpedantic"

struct Samples {
    short count;
    float data[];
};

struct Track {
    const char* name;
    char channel;
    Samples samples;
};

} // namespace

TEST(drawn_layouts_keep_their_members_and_lose_their_padding) {
    checkDrawn(std::make_index_sequence<32>());
}

TEST(members_after_an_array_of_structs_survive) {
    checkLayout<Three<Gapped[10], char, double>>();
    checkLayout<Three<Solid[10], char, double>>();
    checkLayout<Three<char, Gapped[1000], Gapped[9]>>();
}

TEST(a_very_large_type_survives_whether_or_not_its_padding_is_found) {
    checkLayout<Three<char, double, Gapped[9000]>>();
    checkLayout<Three<Solid[9000], float, float>>();
    checkLayout<Three<char, float, Solid[9000]>>();
    checkLayout<Three<float[20000], char, float[20000]>>();
    // Some versions of GCC get these wrong, which must be noticed.
    checkLayout<Three<Solid[9000], char, float[20000]>>(true);
    checkLayout<Three<Solid[9000], char, Gapped[9000]>>(true);
    checkLayout<Three<Gapped[9000], char, double>>(true);
}

TEST(a_struct_may_end_in_a_flexible_array) {
    World world;
    CHECK(world.registerComponent<Samples>("Samples") && world.registerComponent<Track>("Track"));
    const Entity entity = world.create();
    world.emplace<Samples>(entity)->count = 3;
    world.emplace<Track>(entity)->samples.count = 4;
    CHECK_DONE(load(world, saved(world)));
    CHECK(world.get<Samples>(entity)->count == 3 && world.get<Track>(entity)->samples.count == 4);
}
