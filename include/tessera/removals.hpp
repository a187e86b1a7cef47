// Removals: a reader of the entities that have lost a component of one type.
#ifndef TESSERA_REMOVALS_HPP
#define TESSERA_REMOVALS_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "detail/loop.hpp"
#include "detail/take.hpp"

namespace tessera {
namespace detail {
template <class Self>
class ChangeMethods;
}

/// The removals since `World::removals` made it, those by `destroy` included, oldest first. If it
/// could not be made, or its world is gone, it tests as false and has none.
class Removals {
public:
    Removals() noexcept = default;
    Removals(Removals&& other) noexcept : handle_(detail::take(other.handle_)) {}
    Removals& operator=(Removals&& other) noexcept {
        Removals taken(std::move(other));
        detail::trade(handle_, taken.handle_);
        return *this;
    }
    ~Removals() { tsr_removals_free(handle_); }

    explicit operator bool() const noexcept { return counts().isGood; }

    tsr_removals* native() noexcept { return handle_; }
    const tsr_removals* native() const noexcept { return handle_; }

    std::size_t count() const noexcept { return counts().unread; }
    bool empty() const noexcept { return count() == 0; }

    /// How many did not fit in the backlog. It is zero again once `each` has read the rest.
    std::uint64_t lost() const noexcept { return counts().lost; }

    /// Consumes each unread removal, and calls `body(Entity)`, which may change the world and stops
    /// the loop by returning false. The entity may be dead, or have the component again. It is
    /// false if any were lost, or if the loop could not run, as in a parallel section.
    template <class Body>
    TESSERA_LOCAL bool each(Body&& body) {
        const Counts before = counts();
        tsr_entity entity = TSR_NULL_ENTITY;
        for (std::size_t left = before.unread; left != 0; --left) {
            if (const tsr_status status = tsr_removals_next(handle_, &entity); status != TSR_OK) {
                return status == TSR_DONE;
            }
            if (!detail::proceed(body, Entity(entity))) {
                break;
            }
        }
        return empty() ? tsr_removals_next(handle_, &entity) == TSR_DONE : lost() == 0;
    }

    /// The same, and leaves them unread.
    template <class Body>
    TESSERA_LOCAL bool each(Body&& body) const {
        const Counts before = counts();
        tsr_entity entity = TSR_NULL_ENTITY;
        for (std::size_t at = 0; at < before.unread; ++at) {
            if (tsr_removals_at(handle_, at, &entity) != TSR_OK ||
                !detail::proceed(body, Entity(entity))) {
                break;
            }
        }
        return before.isGood && before.lost == 0;
    }

private:
    template <class Self>
    friend class detail::ChangeMethods;

    struct Counts {
        std::size_t unread = 0;
        std::uint64_t lost = 0;
        bool isGood = false;
    };

    explicit Removals(tsr_removals* handle) noexcept : handle_(handle) {}

    Counts counts() const noexcept {
        Counts found;
        found.isGood = tsr_removals_count(handle_, &found.unread, &found.lost) == TSR_OK;
        return found;
    }

    tsr_removals* handle_ = nullptr;
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
