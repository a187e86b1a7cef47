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
class MatchIterator;

template <class... Values, std::size_t... K>
class MatchIterator<List<Values...>, std::index_sequence<K...>> {
public:
    using difference_type = std::ptrdiff_t;
    using value_type = std::tuple<Entity, typename Values::Argument...>;

    TESSERA_INLINE explicit MatchIterator(const tsr_query* query) noexcept {
        tsr_cursor cursor;
        tsr_query_begin(query, &cursor);
        cursor_ = cursor;
        step(false);
    }

    TESSERA_INLINE value_type operator*() const noexcept {
        return {Entity(entity_),
                typename Values::Array{static_cast<typename Values::Pointer>(values_[K])}[0]...};
    }

    TESSERA_INLINE MatchIterator& operator++() noexcept {
        const bool changed = cursor_.changes->count != cursor_.seen;
        if (TESSERA_LIKELY(!changed && ++at_ != span_.count)) {
            read();
        } else {
            step(changed);
        }
        return *this;
    }

    void operator++(int) noexcept { ++*this; }

    TESSERA_INLINE bool operator==(QueryEnd /*end*/) const noexcept { return span_.count == 0; }
    TESSERA_INLINE bool operator!=(QueryEnd /*end*/) const noexcept { return span_.count != 0; }

private:
    static constexpr std::size_t width = sizeof...(K) + 1;

    /// The library works on copies, so that the compiler can keep the iterator in registers.
    TESSERA_INLINE void step(bool changed) noexcept {
        tsr_cursor cursor = cursor_;
        const bool holds = !changed || tsr_cursor_resume(&cursor, entity_) == TSR_OK;
        if (!holds) {
            tsr_cursor_rewind(&cursor, entity_);
        }
        if (!changed || !holds || ++at_ == span_.count) {
            tsr_span span{};
            tsr_cell cells[TSR_MAX_TERMS];
            tsr_cursor_next_span(&cursor, &span, cells);
            span_ = span;
            at_ = 0;
            if (span.count != 0 && span.shape != TSR_SPAN_ROWS) {
                ((arrays_[K] = span.cells[K].value), ...);
            }
        }
        cursor_ = cursor;
        if (span_.count != 0) {
            read();
        }
    }

    TESSERA_INLINE void read() noexcept {
        if (span_.shape == TSR_SPAN_ROWS) {
            const tsr_cell* row = span_.cells + at_ * width;
            entity_ = row->entity;
            ((values_[K] = row[1 + K].value), ...);
            return;
        }
        const std::size_t offset = span_.shape == TSR_SPAN_LIST ? span_.offsets[at_] : at_;
        entity_ =
            span_.shape == TSR_SPAN_DENSE
                ? span_.entities[offset]
                : Entity(span_.first + static_cast<uint32_t>(offset), span_.generations[offset])
                      .bits();
        ((values_[K] = advance<Values>(arrays_[K], offset)), ...);
    }

    template <class Value>
    static TESSERA_INLINE void* advance(void* array, std::size_t by) noexcept {
        const bool isAbsent = (Value::flags & TSR_TERM_OPTIONAL) != 0 && array == nullptr;
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the component may be a pointer
        return isAbsent
                   ? nullptr
                   : static_cast<unsigned char*>(array) + by * sizeof(typename Value::Component);
    }

    tsr_cursor cursor_{};
    tsr_span span_{};
    std::size_t at_ = 0;
    tsr_entity entity_ = TSR_NULL_ENTITY;
    void* arrays_[width] = {};
    void* values_[width] = {};
};

} // namespace detail

/// The terms of a loop, as for `World::each`, whose matches the world keeps. Only its non-const
/// calls bring those up to date. Threads may share one. If it could not be made, or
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
        run<detail::EntityVisitor>(true, static_cast<Body&&>(body));
    }
    template <class Body>
    TESSERA_LOCAL_MEMBER void each(Body&& body) const {
        run<detail::EntityVisitor>(false, static_cast<Body&&>(body));
    }

    template <class Body>
    TESSERA_LOCAL_MEMBER void eachRun(Body&& body) {
        run<detail::RunVisitor>(true, static_cast<Body&&>(body));
    }
    template <class Body>
    TESSERA_LOCAL_MEMBER void eachRun(Body&& body) const {
        run<detail::RunVisitor>(false, static_cast<Body&&>(body));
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
    TESSERA_INLINE auto begin() noexcept {
        tsr_query_refresh(handle_);
        return std::as_const(*this).begin();
    }
    TESSERA_INLINE auto begin() const noexcept {
        return detail::MatchIterator<detail::ValueTerms<Terms...>>(handle_);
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
    TESSERA_INLINE void run(bool keep, Body&& given) const {
        detail::Nearby<Body> body(static_cast<Body&&>(given));
        detail::Walk walk;
        const tsr_status status = tsr_query_first_batch(handle_, &walk.cursor, keep, &walk.batch);
        detail::run<Visitor, Terms...>(walk, status, body);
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
