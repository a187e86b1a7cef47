// Query<Terms...>: a loop to run again and again.
#ifndef TESSERA_QUERY_HPP
#define TESSERA_QUERY_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <tuple>
#include <utility>

#include "detail/loop.hpp"
#include "sparse_set.hpp"
#include "systems/parallel.hpp"

namespace tessera {

class World;

namespace detail {

struct QueryEnd {};

/// Gives a tuple of the entity and each term's value. The world may be changed between steps.
template <class Values, class Indices = decltype(indicesOf(Values{}))>
class QueryIterator;

template <class... Values, std::size_t... K>
class QueryIterator<List<Values...>, std::index_sequence<K...>> {
public:
    using difference_type = std::ptrdiff_t;
    using value_type = std::tuple<Entity, typename Values::Argument...>;

    explicit QueryIterator(const tsr_query* query) noexcept {
        tsr_query_begin(query, &cursor_);
        nextRun();
    }

    value_type operator*() const noexcept {
        return {
            Entity(run_.entities[at_]),
            typename Values::Array{static_cast<typename Values::Pointer>(run_.values[K])}[at_]...};
    }

    QueryIterator& operator++() noexcept {
        if (cursor_.changes->count != cursor_.seen) {
            tsr_cursor_rewind(&cursor_, run_.entities[at_]);
            nextRun();
        } else if (++at_ == run_.count) {
            nextRun();
        }
        return *this;
    }

    void operator++(int) noexcept { ++*this; }

    bool operator==(QueryEnd /*end*/) const noexcept { return done_; }
    bool operator!=(QueryEnd /*end*/) const noexcept { return !done_; }

private:
    void nextRun() noexcept {
        at_ = 0;
        done_ = tsr_cursor_next_run(&cursor_, &run_) != TSR_OK;
    }

    tsr_cursor cursor_{};
    tsr_run run_{};
    std::size_t at_ = 0;
    bool done_ = true;
};

} // namespace detail

/// The terms of a loop, as for `World::each`, and the matches for as long as they hold. Only its
/// non-const calls refresh those, so threads may share a const one. If it could not be made, or
/// its world is gone, it tests as false and matches nothing.
template <class... Terms>
class Query {
public:
    Query() noexcept = default;
    Query(Query&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    Query& operator=(Query&& other) noexcept {
        Query taken(std::move(other));
        std::swap(handle_, taken.handle_);
        return *this;
    }
    ~Query() { tsr_query_free(handle_); }

    explicit operator bool() const noexcept { return world() != nullptr; }

    tsr_query* native() noexcept { return handle_; }
    const tsr_query* native() const noexcept { return handle_; }

    std::size_t count() const noexcept {
        std::size_t matches = 0;
        tsr_query_count(handle_, &matches);
        return matches;
    }

    template <class Body>
    TESSERA_LOCAL_MEMBER void each(Body&& body) {
        tsr_query_refresh(handle_);
        run<detail::EntityVisitor>(static_cast<Body&&>(body));
    }
    template <class Body>
    TESSERA_LOCAL_MEMBER void each(Body&& body) const {
        run<detail::EntityVisitor>(static_cast<Body&&>(body));
    }

    template <class Body>
    TESSERA_LOCAL_MEMBER void eachRun(Body&& body) {
        tsr_query_refresh(handle_);
        run<detail::RunVisitor>(static_cast<Body&&>(body));
    }
    template <class Body>
    TESSERA_LOCAL_MEMBER void eachRun(Body&& body) const {
        run<detail::RunVisitor>(static_cast<Body&&>(body));
    }

    /// As `World::eachInOrder`.
    template <class Body>
    TESSERA_LOCAL_MEMBER bool eachInOrder(Body&& body) {
        return detail::runInOrder<detail::EntityVisitor, Terms...>(world(), body);
    }

    /// As `World::eachParallel`.
    template <class Body>
    TESSERA_LOCAL_MEMBER Result<CommandReport> eachParallel(Body&& body) {
        return detail::eachParallel<false, Terms...>(world(), body);
    }

    /// Loops over one slice of an open section. Threads may do different slices at once. `body`
    /// may take the slice's `Commands&` first.
    template <class Body>
    TESSERA_LOCAL_MEMBER BoolResult eachInSlice(const ParallelSection& section, std::size_t slice,
                                                Body&& body) const {
        return detail::eachInSlice<Terms...>(world(), section, slice, body);
    }

    /// Those of the first term, which is packed. See `SparseSet`.
    TESSERA_LOCAL DataFlag getDataFlag() const noexcept {
        return leadingSet<Terms...>().getDataFlag();
    }
    TESSERA_LOCAL std::uint64_t getDataFlagId() const noexcept {
        return leadingSet<Terms...>().getDataFlagId();
    }

    /// `for (auto [entity, position, velocity] : query)`
    auto begin() const noexcept {
        return detail::QueryIterator<detail::ValueTerms<Terms...>>(handle_);
    }
    detail::QueryEnd end() const noexcept { return {}; }

protected:
    tsr_world* world() const noexcept {
        tsr_world* found = nullptr;
        tsr_query_world(handle_, &found);
        return found;
    }

private:
    friend class World;

    explicit Query(tsr_query* handle) noexcept : handle_(handle) {}

    template <class Lead, class...>
    TESSERA_LOCAL_MEMBER SparseSet<const detail::ComponentOf<Lead>> leadingSet() const noexcept {
        return {world(), detail::findType(world(), detail::specOf<Lead>().tag)};
    }

    template <template <class, class, class> class Visitor, class Body>
    TESSERA_INLINE void run(Body&& given) const {
        detail::Nearby<Body> body(static_cast<Body&&>(given));
        detail::Walk walk;
        tsr_query_begin(handle_, &walk.cursor);
        detail::run<Visitor, Terms...>(walk, body);
    }

    tsr_query* handle_ = nullptr;
};

template <class T>
using TypeView = Query<T>;

template <class... Ts>
using TypeBinding = Query<Ts...>;

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
