// Seeded randomness and checksums: every contestant gets the same work and must end the same.
#pragma once

#include "harness/trial.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

namespace bench {

// A workload's own number for an entity, the same for every contestant.
using Slot = std::uint32_t;

constexpr std::uint64_t scramble(std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
}

// SplitMix64.
class Random {
public:
    constexpr explicit Random(std::uint64_t seed) : state(scramble(seed)) {}

    constexpr std::uint32_t below(std::size_t bound) {
        state += 0x9e3779b97f4a7c15U;
        return static_cast<std::uint32_t>(((scramble(state) >> 32U) * bound) >> 32U);
    }

    std::vector<std::uint32_t> draws(std::size_t count, std::size_t bound) {
        std::vector<std::uint32_t> drawn(count);
        for (std::uint32_t& value : drawn) {
            value = below(bound);
        }
        return drawn;
    }

private:
    std::uint64_t state;
};

inline std::vector<Slot> shuffledSlots(std::size_t count, std::uint64_t seed = 1) {
    std::vector<Slot> slots(count);
    std::iota(slots.begin(), slots.end(), Slot{0});
    Random random(seed);
    for (std::size_t left = count; left > 1; --left) {
        std::swap(slots[left - 1], slots[random.below(left)]);
    }
    return slots;
}

// All slots but 1%, in random order. The survivors give the checksum something to read.
inline std::vector<Slot> doomedSlots(std::size_t count) {
    std::vector<Slot> slots = shuffledSlots(count, 2);
    slots.resize(count - count / 100);
    return slots;
}

// Checksums are sums of these, so they do not depend on order.
template <class T>
std::uint64_t digest(std::uint64_t key, const T& value) {
    std::array<std::uint32_t, sizeof(T) / sizeof(std::uint32_t)> words{};
    std::memcpy(words.data(), &value, sizeof(T));
    std::uint64_t hash = scramble(key) + T::id;
    for (const std::uint32_t word : words) {
        hash = scramble(hash + word);
    }
    return hash;
}

// How often to repeat a step of `size` operations for a sample of about `wanted`.
inline std::size_t repeatsFor(std::size_t wanted, std::size_t size) {
    return std::max<std::size_t>(wanted / size, 1);
}

} // namespace bench
