// Finding the members of a given sort in an aggregate, and where they lie.
#ifndef TESSERA_SAVE_MEMBERS_HPP
#define TESSERA_SAVE_MEMBERS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "../detail/config.hpp"
#include "initializers.hpp"

// A `Job` says which members it wants, and what to do with one:
//
//     template <class U> static constexpr bool wants();
//     template <class U> static bool work(unsigned char* value, const void* job); // false: failed

namespace tessera::detail {

template <class T>
inline constexpr bool isStruct = std::is_class_v<T>&& std::is_aggregate_v<T> && !std::is_empty_v<T>;

/// Whether a value can be made from bytes, without running any of the user's code.
template <class U>
inline constexpr bool comesFromBytes =
    std::is_trivially_copy_constructible_v<U>&& std::is_trivially_destructible_v<U>;

template <class Job, bool Wanted>
struct WantedBy {
    template <class U>
    static constexpr bool accepts = Job::template wants<U>() == Wanted;
    template <class U>
    U make();
};

struct MakeableType {
    template <class U>
    static constexpr bool accepts = comesFromBytes<U> || (std::is_default_constructible_v<U> &&
                                                          std::is_move_constructible_v<U>);
    template <class U>
    U make();
};

/// How the members of an aggregate are reached. Each initializer is a slot.
struct Slots {
    std::size_t count;
    bool areFlat;
};

/// Flat lists come first, because they run no default initializer. Long ones are slow to compile.
template <class T>
constexpr Slots findSlots() {
    if constexpr (constexpr std::size_t flat = countFlat<T, 64>(); flat != uncounted) {
        if constexpr (fitsFlat<T, flat, MakeableType>) {
            return {flat, true};
        } else {
            return {countBraced<T>(), false};
        }
    } else if constexpr (countBraced<T>() != uncounted) {
        return {countBraced<T>(), false};
    } else if constexpr (constexpr std::size_t many = countFlat<T, 512>(); many != uncounted) {
        return {fitsFlat<T, many, MakeableType> ? many : uncounted, true};
    } else {
        return {uncounted, false};
    }
}

template <class T>
inline constexpr Slots slotsOf = findSlots<T>();

template <class T, class Job, std::size_t... Slot>
constexpr bool isAnyBracedWanted(std::index_sequence<Slot...>) {
    return (fitsBraced<T, Slot, WantedBy<Job, true>>(0) || ...);
}

/// Whether the job wants a member of the aggregate. `unknown` is the answer if none can be had.
template <class T, class Job>
constexpr bool hasWantedMember(bool unknown) {
    constexpr Slots slots = slotsOf<T>;
    if constexpr (slots.count == uncounted) {
        return unknown;
    } else if constexpr (slots.areFlat) {
        return !fitsFlat<T, slots.count, WantedBy<Job, false>>;
    } else {
        return isAnyBracedWanted<T, Job>(Indices<slots.count>());
    }
}

// What follows is no template where it need not be, since each type with a handle compiles it.

/// A wanted member, or an array of them.
struct Member {
    bool (*work)(unsigned char* value, const void* job);
    std::size_t offset, count, size;
};

/// Builds an aggregate to see where one of its members lands.
struct Trial {
    /// Each has room for the aggregate. Members are copied from `source`, which holds zeros, or a
    /// pattern for the chosen one.
    unsigned char *room, *source;
    std::size_t size;
    unsigned char pattern = 0;
    /// For a flat list: the number of slots before the chosen one, which each counts down.
    std::size_t ahead = 0;
    Member member{};
    /// Where the chosen member was found, and the offset before which it cannot be.
    std::uintptr_t address = 0;
    std::size_t earliest = 0;

    /// The next member of an `Owner`. It is `count` of `U` if it is the chosen one, else 0.
    template <class U, class Job, class Owner>
    TESSERA_LOCAL U make([[maybe_unused]] std::size_t count) {
        constexpr bool isWanted = Job::template wants<U>();
        if constexpr (isWanted) {
            if (count != 0) {
                member = {&Job::template work<U>, 0, count, sizeof(U)};
                if constexpr (!comesFromBytes<U>) {
                    return construct<U, Owner>();
                }
            }
        }
        if constexpr (comesFromBytes<U>) {
            // NOLINTNEXTLINE(bugprone-sizeof-expression): U may be a pointer
            std::memset(source, isWanted && count != 0 ? pattern : 0, sizeof(U));
            return *static_cast<const U*>(static_cast<void*>(source));
        } else {
            return U();
        }
    }

    /// Compilers build the result in its final place. `locate` checks that this one did.
    template <class U, class Owner>
    TESSERA_LOCAL U construct() {
        U made = U();
        address = reinterpret_cast<std::uintptr_t>(&reinterpret_cast<char&>(made));
        if constexpr (std::is_convertible_v<Owner*, U*>) {
            // A base class is built elsewhere, and moved.
            if (address - reinterpret_cast<std::uintptr_t>(room) >= size) {
                const U* base = static_cast<Owner*>(static_cast<void*>(room));
                address = reinterpret_cast<std::uintptr_t>(base);
            }
        }
        return made;
    }

    /// Looks for the pattern first, since a destructor leaves a value's bytes undefined.
    template <class T>
    void finish(T* built) noexcept {
        if (address == 0) {
            const void* found = std::memchr(room + earliest, pattern, size - earliest);
            address = reinterpret_cast<std::uintptr_t>(found);
        }
        built->~T();
    }

    /// Fills in `member`, whose `work` stays null if it is not wanted. False if it was not found.
    TESSERA_LOCAL bool locate(void (*build)(Trial& trial), std::size_t slot) {
        // Stray bytes in padding may look like one pattern, but not like each in turn.
        constexpr unsigned char patterns[] = {0xA5, 0x5A, 0xC3};
        earliest = 0;
        for (std::size_t round = 0, agreed = 0; agreed < sizeof patterns; ++round) {
            std::memset(room, 0, size);
            pattern = patterns[round % sizeof patterns];
            ahead = slot;
            member = {};
            address = 0;
            build(*this);
            member.offset = address - reinterpret_cast<std::uintptr_t>(room);
            if (member.work == nullptr || member.offset >= size || member.offset < earliest) {
                return member.work == nullptr;
            }
            agreed = member.offset == earliest ? agreed + 1 : 1;
            earliest = member.offset;
        }
        return member.offset + member.count * member.size <= size;
    }
};

using Build = void (*)(Trial& trial);

/// The wanted members of one aggregate.
class Members {
public:
    /// `items` has room for each slot. One function builds all flat slots, or each has its own.
    TESSERA_LOCAL TESSERA_NOINLINE Members(Member* items, Slots slots, const Build* builds,
                                           unsigned char* memory, std::size_t size)
        : items_(items) {
        Trial trial{memory, memory + size, size};
        for (std::size_t slot = 0; slot < slots.count && areAll_; ++slot) {
            areAll_ = trial.locate(builds[slots.areFlat ? 0 : slot], slot);
            if (trial.member.work != nullptr) {
                items[count_++] = trial.member;
            }
        }
    }

    TESSERA_LOCAL TESSERA_NOINLINE bool workOn(unsigned char* value, const void* job) const {
        bool done = areAll_;
        for (const Member* member = items_; member != items_ + count_; ++member) {
            for (std::size_t element = 0; element < member->count && done; ++element) {
                done = member->work(value + member->offset + element * member->size, job);
            }
        }
        return done;
    }

private:
    const Member* items_;
    std::size_t count_ = 0;
    bool areAll_ = true;
};

template <class Job, class Owner>
struct FlatRule {
    Trial& trial;

    template <class>
    static constexpr bool accepts = true;
    template <class U>
    TESSERA_LOCAL_MEMBER TESSERA_NOINLINE U make() {
        return trial.make<U, Job, Owner>(trial.ahead-- == 0 ? 1 : 0);
    }
};

template <class T, class Job>
TESSERA_LOCAL void buildFlat(Trial& trial) {
    // Types that come from bytes have no use for an owner, and so share their rule.
    FlatRule<Job, std::conditional_t<comesFromBytes<T>, void, T>> rule{trial};
    trial.finish(Flat::build<T>(trial.room, &rule, Indices<slotsOf<T>.count>()));
}

template <class T, class Job, std::size_t Slot>
struct BracedRule {
    Trial& trial;

    template <class U>
    static constexpr bool accepts = Job::template wants<U>() && MakeableType::accepts<U>;
    template <class U>
    TESSERA_LOCAL_MEMBER U make() {
        return trial.make<U, Job, T>(countElements<T, Slot, U>());
    }
};

template <class T, class Job, std::size_t Slot>
TESSERA_LOCAL void buildBraced([[maybe_unused]] Trial& trial) {
    if constexpr (fitsBraced<T, Slot, BracedRule<T, Job, Slot>>(0)) {
        BracedRule<T, Job, Slot> rule{trial};
        trial.finish(Braced<Slot>::template member<T>(trial.room, &rule));
    } else if constexpr (fitsBraced<T, Slot, WantedBy<Job, true>>(0)) {
        // It is wanted and cannot be made, so it is never found.
        trial.member.work = [](unsigned char* /*value*/, const void* /*job*/) { return false; };
    }
}

template <class T, class Job, std::size_t... Slot>
constexpr auto listBuilds(std::index_sequence<Slot...>) {
    struct List {
        Build items[sizeof...(Slot)];
    };
    if constexpr (slotsOf<T>.areFlat) {
        return List{{&buildFlat<T, Job>}};
    } else {
        return List{{&buildBraced<T, Job, Slot>...}};
    }
}

/// Does the job on each member that it wants. False if it failed, or if some could not be found.
template <class T, class Job>
TESSERA_LOCAL bool workOnMembers([[maybe_unused]] unsigned char* value,
                                 [[maybe_unused]] const void* job) {
    constexpr Slots slots = slotsOf<T>;
    if constexpr (slots.count == uncounted) {
        return false;
    } else {
        // Static, as `T` may be too large for the stack. Only the constructor below uses it.
        alignas(T) alignas(std::max_align_t) static unsigned char memory[2 * sizeof(T)];
        static Member items[slots.count];
        constexpr auto builds = listBuilds<T, Job>(Indices < slots.areFlat ? 1 : slots.count > ());
        static const Members members(items, slots, builds.items, memory, sizeof(T));
        return members.workOn(value, job);
    }
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
