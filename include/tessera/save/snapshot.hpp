// Snapshot and Checksum: a world at one moment, whole or in a number.
#ifndef TESSERA_SAVE_SNAPSHOT_HPP
#define TESSERA_SAVE_SNAPSHOT_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "../detail/take.hpp"
#include "../result.hpp"

namespace tessera {
namespace detail {

template <class Self>
class SaveMethods;

} // namespace detail

/// A copy of one world, which only that world can restore. It may outlive the world, and is empty
/// then. Using or destroying it counts as changing that world.
class Snapshot {
public:
    /// An empty one, for `World::snapshot` to fill.
    Snapshot() noexcept = default;
    Snapshot(Snapshot&& other) noexcept
        : handle_(detail::take(other.handle_)),
          outcome_(std::exchange(other.outcome_, Outcome(Status::Absent))) {}
    Snapshot& operator=(Snapshot other) noexcept {
        detail::trade(handle_, other.handle_);
        outcome_ = other.outcome_;
        return *this;
    }
    ~Snapshot() { tsr_snapshot_free(handle_); }

    /// Whether it has been taken, of a world that still exists.
    explicit operator bool() const noexcept { return outcome_ && !isEmptied(); }
    /// If not, why not.
    Outcome outcome() const noexcept {
        return outcome_ && isEmptied() ? Outcome(Status::Stale) : outcome_;
    }

    std::size_t memoryUse() const noexcept {
        std::size_t bytes = 0;
        tsr_snapshot_memory_use(handle_, &bytes);
        return bytes;
    }

    tsr_snapshot* native() noexcept { return handle_; }
    const tsr_snapshot* native() const noexcept { return handle_; }

private:
    template <class Self>
    friend class detail::SaveMethods;

    bool isEmptied() const noexcept {
        std::size_t bytes = 0;
        return tsr_snapshot_memory_use(handle_, &bytes) == TSR_OK && bytes == 0;
    }

    tsr_snapshot* handle_ = nullptr;
    Outcome outcome_{Status::Absent};
};

/// The checksum of a world's state, or why it has none.
class Checksum {
public:
    Checksum(std::uint64_t value, const Outcome& outcome) noexcept
        : value_(value), outcome_(outcome) {}

    explicit operator bool() const noexcept { return outcome_; }
    const Outcome& outcome() const noexcept { return outcome_; }

    /// Calls `throwIfFailed` first, so that two failures never pass for equal states.
    TESSERA_LOCAL std::uint64_t value() const {
        outcome_.throwIfFailed();
        return value_;
    }

    TESSERA_LOCAL friend bool operator==(const Checksum& a, const Checksum& b) {
        return a.value() == b.value();
    }
    TESSERA_LOCAL friend bool operator!=(const Checksum& a, const Checksum& b) { return !(a == b); }

private:
    std::uint64_t value_;
    Outcome outcome_;
};

} // namespace tessera

#include "../detail/macros_restore.hpp"

#endif
