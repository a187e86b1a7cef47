// Where a serializer's exception waits for the caller of a save.
#ifndef TESSERA_SAVE_FAILURE_HPP
#define TESSERA_SAVE_FAILURE_HPP

#include <exception>
#include <utility>

// Under C++20, <atomic> takes longer to compile than all the other standard headers used here.
#if !defined(__GNUC__)
#include <atomic>
#endif

namespace tessera::detail {

/// Holds one exception. Any threads may use it at once, since any may save at once.
class SharedFailure {
public:
    std::exception_ptr exchange(std::exception_ptr next) noexcept {
        while (setLocked(true)) {
        }
        std::swap(held_, next);
        setLocked(false);
        return next;
    }

private:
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
    std::exception_ptr held_;
};

} // namespace tessera::detail

#endif
