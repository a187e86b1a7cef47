// What the lab's two classes share: their assertions, copies and iterators.
#ifndef TESSERA_DETAIL_LAB_HPP
#define TESSERA_DETAIL_LAB_HPP

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iterator>
#include <type_traits>

#include "../type_name.hpp"
#include "values.hpp"
#include "view.hpp"

namespace tessera::detail {

inline constexpr std::size_t noTicket = ~std::size_t{0};

/// A failed allocation throws. Anything else is a broken precondition, which stops the program in
/// every build. `subject` is "ticket" or "entity"; `type` may be null.
[[noreturn]] TESSERA_LOCAL TESSERA_NOINLINE TESSERA_COLD void
labFailure(tsr_status status, const char* call, const char* subject, std::size_t number,
           const char* type) {
    if (status == TSR_ERR_OUT_OF_MEMORY || status == TSR_ERR_LIMIT) {
        outOfMemory();
    }
    std::fflush(stdout);
    std::fprintf(stderr, "%s: Assertion failed: %s %zu ", call, subject, number);
    const char* component = type != nullptr ? type : "of that type";
    if (status == TSR_ERR_ABSENT) {
        std::fprintf(stderr, "has no component %s\n", component);
    } else if (status == TSR_ERR_ALREADY_PRESENT) {
        std::fprintf(stderr, "already has a component %s\n", component);
    } else {
        // An object that has never held anything has no handle yet.
        const bool invalid = status == TSR_ERR_STALE || status == TSR_ERR_NULL_POINTER;
        std::fprintf(stderr, "%s%s%s%s\n", invalid ? "is not valid" : "was refused: ",
                     invalid ? "" : tsr_status_message(status), type != nullptr ? ", for " : "",
                     type != nullptr ? type : "");
    }
    std::abort();
}

/// The user data is where to keep an exception.
template <class T>
TESSERA_LOCAL tsr_status copyForLab(void* to, const void* from, std::size_t count,
                                    void* pending) noexcept {
    return guarded(*static_cast<std::exception_ptr*>(pending),
                   [&] { return copyValues<T>(to, from, count); });
}

template <class T>
TESSERA_LOCAL constexpr tsr_copy_fn labCopier() noexcept {
    if constexpr (isBytewise<T>) {
        return nullptr;
    } else {
        return &copyForLab<T>;
    }
}

/// Whether storing a `T` from this argument runs none of the user's code.
template <class T, class Arg>
inline constexpr bool storesAsBytes = isBytewise<T>&& std::is_trivially_constructible_v<T, Arg>;

/// Walks the values of a registry in ticket order.
template <class Owner, class Value>
class TicketIterator {
public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = std::remove_const_t<Value>;
    using difference_type = std::ptrdiff_t;
    using pointer = Value*;
    using reference = Value&;

    TicketIterator() noexcept = default;
    TicketIterator(const Owner* owner, std::size_t ticket) noexcept
        : owner_(owner), ticket_(ticket) {}

    std::size_t ticket() const noexcept { return ticket_; }

    TESSERA_PER_BUILD Value& operator*() const { return *owner_->at(ticket_); }
    TESSERA_PER_BUILD Value* operator->() const { return owner_->at(ticket_); }

    TicketIterator& operator++() noexcept {
        ticket_ = owner_->firstFrom(ticket_ + 1);
        return *this;
    }
    TicketIterator operator++(int) noexcept {
        TicketIterator before = *this;
        ++*this;
        return before;
    }

    bool operator==(const TicketIterator& other) const noexcept { return ticket_ == other.ticket_; }
    bool operator!=(const TicketIterator& other) const noexcept { return ticket_ != other.ticket_; }

private:
    const Owner* owner_ = nullptr;
    std::size_t ticket_ = noTicket;
};

/// Reading, writing and iterating a registry's values. `Source` makes the plain calls that stand in
/// where there is no view.
template <class T, class Source>
class TicketAccess {
public:
    using iterator = TicketIterator<TicketAccess, T>;
    using const_iterator = TicketIterator<TicketAccess, const T>;

    TESSERA_PER_BUILD T& operator[](std::size_t ticket) { return *at(ticket); }
    TESSERA_PER_BUILD const T& operator[](std::size_t ticket) const { return *at(ticket); }

    /// Takes any number.
    bool valid(std::size_t ticket) const noexcept {
        void* value = nullptr;
        return hasTicket(view_, ticket) || (!viewed_ && source_.get(ticket, &value) == TSR_OK);
    }

    std::size_t size() const noexcept { return viewed_ ? view_->count : source_.size(); }

    iterator begin() noexcept { return {this, firstFrom(0)}; }
    iterator end() noexcept { return {this, noTicket}; }
    const_iterator begin() const noexcept { return {this, firstFrom(0)}; }
    const_iterator end() const noexcept { return {this, noTicket}; }

    TicketAccess(const TicketAccess&) = delete;
    TicketAccess& operator=(const TicketAccess&) = delete;

protected:
    TicketAccess() noexcept = default;
    ~TicketAccess() = default;

    TESSERA_PER_BUILD void attach(Source source) noexcept {
        source_ = source;
        viewed_ = source.view(&view_) == TSR_OK;
        if (!viewed_) {
            view_ = &noRegistryView;
        }
    }

    /// The value of a ticket that the view has.
    TESSERA_INLINE T* atLive(std::size_t ticket) const noexcept {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
        return static_cast<T*>(pooledValue(view_->chunks, ticket, sizeof(T)));
    }

    Source source_;

private:
    friend iterator;
    friend const_iterator;

    TESSERA_INLINE T* at(std::size_t ticket) const {
        // Read before any branch, so that a loop reads it once.
        const tsr_view_registry view = *view_;
        // Until a ticket is freed, none needs its bit read.
        const std::size_t surelyLive =
            view.count & (0 - std::size_t{view.count == view.ticket_end});
        if (TESSERA_LIKELY(ticket < surelyLive) || TESSERA_LIKELY(hasTicket(&view, ticket))) {
            // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
            return static_cast<T*>(pooledValue(view.chunks, ticket, sizeof(T)));
        }
        T* value = atByCall(source_, ticket);
        if (value == nullptr) {
            labFailure(TSR_ERR_STALE, "Registry::operator[]", "ticket", ticket,
                       spelling<T>.letters);
        }
        return value;
    }

    // Pure, so that a loop of reads loads the view once.
    TESSERA_NOINLINE TESSERA_PURE static T* atByCall(const Source& source,
                                                     std::size_t ticket) noexcept {
        void* value = nullptr;
        source.get(ticket, &value);
        return static_cast<T*>(value);
    }

    std::size_t firstFrom(std::size_t start) const noexcept {
        std::size_t ticket = start;
        return hasTicket(view_, start) || source_.next(start, &ticket) == TSR_OK ? ticket
                                                                                 : noTicket;
    }

    const tsr_view_registry* view_ = &noRegistryView;
    bool viewed_ = false;
};

} // namespace tessera::detail

#endif
