// Registry<T>: values of one type, named by tickets.
#ifndef TESSERA_LAB_REGISTRY_H
#define TESSERA_LAB_REGISTRY_H

#include "../tessera/detail/macros_hide.hpp"

#include "../tessera/detail/lab.hpp"
#include "pack.h"

namespace tessera::detail {

struct OwnTickets {
    tsr_registry* handle = nullptr;

    TESSERA_LOCAL tsr_status view(const tsr_view_registry** found) const noexcept {
        return tsr_view_of_registry(handle, viewVersion, found);
    }
    tsr_status get(size_t ticket, void** value) const noexcept {
        return tsr_registry_get(handle, ticket, value);
    }
    tsr_status next(size_t start, size_t* ticket) const noexcept {
        return tsr_registry_next(handle, start, ticket);
    }
    size_t size() const noexcept {
        size_t count = 0;
        tsr_registry_size(handle, &count);
        return count;
    }
};

} // namespace tessera::detail

/// Tickets go 0, 1, 2..., and the last freed is reused first. Values never move. A dead ticket
/// stops the program with a message, and a failed allocation throws `std::bad_alloc`.
///
/// It also has `operator[]`, `valid`, `size`, `begin` and `end`; an iterator has `ticket()`.
template <class T>
class Registry : public tessera::detail::TicketAccess<T, tessera::detail::OwnTickets> {
    using Access = tessera::detail::TicketAccess<T, tessera::detail::OwnTickets>;

public:
    Registry() noexcept {} // Not defaulted, so that a const Registry needs no initialiser.

    TESSERA_PER_BUILD Registry(const Registry& other) : Access() {
        if (other.source_.handle != nullptr) {
            std::exception_ptr pending;
            tsr_registry* copy = nullptr;
            const tsr_status status = tsr_registry_clone(
                other.source_.handle, tessera::detail::labCopier<T>(), &pending, &copy);
            tessera::detail::rethrow(pending);
            check(status, "Registry::Registry", 0);
            this->attach({copy});
        }
    }

    /// Leaves `other` empty and usable.
    TESSERA_PER_BUILD Registry(Registry&& other) noexcept : Access() { swap(other); }

    TESSERA_PER_BUILD Registry& operator=(const Registry& other) {
        if (this != &other) {
            Registry(other).swap(*this);
        }
        return *this;
    }

    TESSERA_PER_BUILD Registry& operator=(Registry&& other) noexcept {
        Registry(std::move(other)).swap(*this);
        return *this;
    }

    ~Registry() { tsr_registry_free(this->source_.handle); }

    TESSERA_PER_BUILD size_t store(const T& value) { return put(value); }
    TESSERA_PER_BUILD size_t store(T&& value) { return put(std::move(value)); }

    /// Destroys the value before it returns.
    TESSERA_PER_BUILD void remove(size_t ticket) {
        check(tsr_registry_remove(this->source_.handle, ticket), "Registry::remove", ticket);
    }

    TESSERA_PER_BUILD void reserve(size_t capacity) {
        check(tsr_registry_reserve(handle(), capacity), "Registry::reserve", capacity);
    }

private:
    TESSERA_PER_BUILD static void check(tsr_status status, const char* call, size_t ticket) {
        if (!TESSERA_LIKELY(status == TSR_OK)) {
            tessera::detail::labFailure(status, call, "ticket", ticket,
                                        tessera::detail::spelling<T>.letters);
        }
    }

    TESSERA_PER_BUILD void swap(Registry& other) noexcept {
        const tessera::detail::OwnTickets mine = this->source_;
        this->attach(other.source_);
        other.attach(mine);
    }

    TESSERA_PER_BUILD tsr_registry* handle() {
        return TESSERA_LIKELY(this->source_.handle) ? this->source_.handle : open();
    }

    TESSERA_PER_BUILD TESSERA_NOINLINE tsr_registry* open() {
        const tsr_type_desc desc = tessera::detail::describeValue<T>();
        const tsr_container_options options = tessera::detail::containerOptions();
        tsr_registry* made = nullptr;
        check(tsr_registry_new(&desc, &options, &made, nullptr), "Registry::store", 0);
        this->attach({made});
        return made;
    }

    template <class Arg>
    TESSERA_PER_BUILD size_t put(Arg&& value) {
        tsr_registry* registry = handle();
        if constexpr (tessera::detail::storesAsBytes<T, Arg>) {
            const tsr_ticket_slot slot = tsr_registry_store_unset_slot(registry);
            check(slot.status, "Registry::store", 0);
            ::new (slot.value) T(std::forward<Arg>(value));
            return slot.ticket;
        } else {
            size_t ticket = 0;
            void* slot = nullptr;
            check(tsr_registry_store_reserve(registry, &ticket, &slot), "Registry::store", 0);
            tessera::detail::OnFailure undo([&] { tsr_registry_store_cancel(registry, ticket); });
            ::new (slot) T(std::forward<Arg>(value));
            undo.dismiss();
            check(tsr_registry_store_commit(registry, ticket), "Registry::store", ticket);
            return ticket;
        }
    }
};

#include "../tessera/detail/macros_restore.hpp"

#endif
