// Where a serializer's exception waits for the caller of a save.
#ifndef TESSERA_SAVE_FAILURE_HPP
#define TESSERA_SAVE_FAILURE_HPP

#include "../detail/macros_hide.hpp"

#include <cerrno>
#include <cstdint>
#include <exception>
#include <utility>

// Under C++20, <atomic> takes longer to compile than all the other standard headers used here.
#if !defined(__GNUC__)
#include <atomic>
#endif

#include "../detail/linkage.hpp"

namespace tessera::detail {

/// The exceptions of several threads, as a list that is itself held like an exception.
struct ThreadFailure {
    std::uint32_t thread;
    std::exception_ptr thrown;
    std::uint32_t nextThread;
    std::exception_ptr next;
};

/// Holds an exception for each thread, since any threads may save at once. It is part of `World`,
/// so it cannot grow. The first release's headers use only `locked_` and `held_`.
class SharedFailure {
public:
    /// Replaces this thread's exception. A template only so that few files compile it.
    template <class = void>
    TESSERA_LOCAL std::exception_ptr exchange(std::exception_ptr next) noexcept {
        // Each thread has its own errno. Its number is odd.
        const std::uint64_t address = reinterpret_cast<std::uintptr_t>(&errno);
        const auto thread = static_cast<std::uint32_t>(address >> 4 ^ address >> 36) | 1U;
        while (setLocked(true)) {
        }
        exchangeIn(owner_, held_, thread, next);
        setLocked(false);
        return next;
    }

private:
    // What `owner_` holds if it is no thread's number.
    static constexpr std::uint32_t anyThread = 0;
    static constexpr std::uint32_t severalThreads = 2;

    template <class = void>
    TESSERA_LOCAL static void exchangeIn(std::uint32_t& owner, std::exception_ptr& held,
                                         std::uint32_t thread, std::exception_ptr& own) noexcept {
        if (!held || owner == thread || owner == anyThread) {
            std::swap(held, own);
            owner = held ? thread : anyThread;
            return;
        }
#if TESSERA_EXCEPTIONS
        ThreadFailure list{thread, nullptr, owner, held};
        try {
            std::rethrow_exception(held);
        } catch (const ThreadFailure& several) {
            list = several;
        } catch (...) {
            // One other thread's, which follows this thread's empty entry.
        }
        if (list.thread == thread) {
            std::swap(list.thrown, own);
        } else {
            exchangeIn(list.nextThread, list.next, thread, own);
        }
        if (list.thrown && list.next) {
            owner = severalThreads;
            held = std::make_exception_ptr(list);
        } else {
            owner = list.thrown ? list.thread : list.nextThread;
            held = list.thrown ? list.thrown : list.next;
        }
#else
        // Only a `catch` can read the list, so this thread is left with a status.
        own = nullptr;
#endif
    }

#if defined(__GNUC__)
    bool setLocked(bool locked) noexcept {
        return __atomic_exchange_n(&locked_, locked, __ATOMIC_ACQ_REL);
    }
    bool locked_ = false;
#else
    bool setLocked(bool locked) noexcept {
        return locked_.exchange(locked);
    }
    std::atomic<bool> locked_{false};
#endif
    std::uint32_t owner_ = anyThread;
    std::exception_ptr held_;
};

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
