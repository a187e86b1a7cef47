// Catching an exception in a callback, so that it does not cross the core.
#ifndef TESSERA_DETAIL_EXCEPTIONS_HPP
#define TESSERA_DETAIL_EXCEPTIONS_HPP

#include <exception>
#include <type_traits>
#include <utility>

#include "config.hpp"
#include "take.hpp"

namespace tessera::detail {

using ErasedWork = tsr_status (*)(void* data);

// A file built without exceptions may supply the callbacks of a type whose members, defined in
// another file, do throw. It borrows this function from any file of its module that can catch.
#if defined(__GNUC__) && defined(__ELF__)
#define TESSERA_BORROWS_CATCH 1
#if TESSERA_EXCEPTIONS
TESSERA_PER_MODULE __attribute__((used)) inline tsr_status
catchForOthers(std::exception_ptr& thrown, ErasedWork work, void* data) noexcept {
    try {
        return work(data);
    } catch (...) {
        thrown = std::current_exception();
        return TSR_ERR_CALLBACK;
    }
}
#else
TESSERA_PER_MODULE __attribute__((weak)) tsr_status
catchForOthers(std::exception_ptr& thrown, ErasedWork work, void* data) noexcept;

TESSERA_LOCAL TESSERA_NOINLINE inline tsr_status catchIfAble(std::exception_ptr& thrown,
                                                             ErasedWork work, void* data) noexcept {
    return catchForOthers != nullptr ? catchForOthers(thrown, work, data) : work(data);
}
#endif
#endif

/// Runs `work`, which returns a status, on behalf of the core. An exception goes to `thrown`, and
/// becomes `TSR_ERR_CALLBACK`.
template <class Work>
TESSERA_INLINE tsr_status guarded([[maybe_unused]] std::exception_ptr& thrown,
                                  Work&& work) noexcept {
#if TESSERA_EXCEPTIONS
    try {
        return work();
    } catch (...) {
        thrown = std::current_exception();
        return TSR_ERR_CALLBACK;
    }
#elif defined(TESSERA_BORROWS_CATCH)
    auto* address = &work;
    const ErasedWork erased = [](void* data) -> tsr_status {
        return (**static_cast<decltype(address)*>(data))();
    };
    return catchIfAble(thrown, erased, &address);
#else
    return work();
#endif
}

/// A file built without exceptions is left with the failed call's status.
TESSERA_LOCAL inline void rethrow([[maybe_unused]] std::exception_ptr& thrown) {
#if TESSERA_EXCEPTIONS
    if (thrown) {
        std::rethrow_exception(detail::take(thrown));
    }
#endif
}

} // namespace tessera::detail

#endif
