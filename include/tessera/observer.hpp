// Observers: handles of callbacks that a world calls, and an owner for one.
#ifndef TESSERA_OBSERVER_HPP
#define TESSERA_OBSERVER_HPP

#include "detail/macros_hide.hpp"

#include <utility>

#include "detail/consume.hpp"
#include "detail/take.hpp"

namespace tessera {

/// An attached observer, for `World::detach`. The default is none.
struct Observer {
    tsr_observer id = 0;

    explicit operator bool() const noexcept { return id != 0; }
};

/// Detaches an observer when it goes. It may outlive the world, and the world may be moved.
class ScopedObserver {
public:
    ScopedObserver() noexcept = default;

    /// If that takes memory that cannot be had, the observer is detached at once.
    template <class AnyWorld>
    ScopedObserver(AnyWorld& world, Observer observer) noexcept : observer_(observer) {
        if (observer && tsr_query_new(world.native(), nullptr, 0, &link_) != TSR_OK) {
            tsr_world_abandon_observer(world.native(), detail::take(observer_).id);
        }
    }

    ScopedObserver(ScopedObserver&& other) noexcept
        : link_(detail::take(other.link_)), observer_(detail::take(other.observer_)) {}
    ScopedObserver& operator=(ScopedObserver&& other) noexcept {
        ScopedObserver taken(std::move(other));
        detail::trade(link_, taken.link_);
        detail::trade(observer_, taken.observer_);
        return *this;
    }
    ~ScopedObserver() {
        tsr_world_abandon_observer(detail::worldOf(link_), observer_.id);
        tsr_query_free(link_);
    }

    /// Whether it has an observer, of a world that still exists.
    explicit operator bool() const noexcept {
        return observer_ && detail::worldOf(link_) != nullptr;
    }

    /// Detaches the observer now.
    void reset() noexcept { *this = ScopedObserver(); }

    /// Gives the observer up without detaching it.
    Observer release() noexcept { return detail::take(observer_); }

private:
    /// A query without terms, which knows when its world has gone.
    tsr_query* link_ = nullptr;
    Observer observer_;
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
