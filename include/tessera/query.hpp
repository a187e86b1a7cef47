// Query<Terms...>: a loop to run again and again.
#ifndef TESSERA_QUERY_HPP
#define TESSERA_QUERY_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "detail/iterators.hpp"
#include "detail/missing.hpp"
#include "detail/ordered.hpp"
#include "detail/take.hpp"
#include "sparse_set.hpp"
#include "systems/parallel.hpp"

namespace tessera {

class World;

namespace detail {

/// `T` as a query on `Terms` offers it: const unless a term may write to it.
template <class T, class... Terms>
struct Offered {
    using Plain = std::remove_cv_t<T>;
    static_assert(
        ((std::is_same_v<ComponentOf<Terms>, Plain> &&
          (TermTraits<Terms>::flags & TSR_TERM_WITHOUT) == 0) ||
         ...),
        "a query gives only the components that its terms name: ask the world for others");
    using Type =
        std::conditional_t<(std::is_same_v<typename TermTraits<Terms>::Pointer, Plain*> || ...), T,
                           const T>;
};

TESSERA_LOCAL TESSERA_NOINLINE TESSERA_PURE inline void*
findInQuerySlowly(const tsr_query* query, tsr_entity entity, Tag tag) noexcept {
    return findValueSlowly(worldOf(query), &noWorldView, entity, tag);
}

/// The position of the first term that names `T`.
template <class T, class... Terms>
constexpr std::size_t positionOf() noexcept {
    std::size_t position = 0;
    static_cast<void>(((std::is_same_v<ComponentOf<Terms>, T> || (++position, false)) || ...));
    return position;
}

/// The `T` of an entity of the query's world, or null. The term at `Position` names `T`.
template <class T, std::size_t Position>
TESSERA_INLINE void* findInQuery(const tsr_query* query, Entity entity) noexcept {
    if constexpr (Position < std::extent_v<decltype(tsr_view_query::terms)>) {
        const auto* view = reinterpret_cast<const tsr_view_query*>(query);
        if (TESSERA_LIKELY(query != nullptr && view->version == viewVersion)) {
            const tsr_view_term& term = view->terms[Position];
            const std::size_t number = entity.index() / std::uint32_t{pageSize};
            const std::size_t offset = entity.index() % pageSize;
            if (!TESSERA_LIKELY(number < term.page_count)) {
                return nullptr;
            }
            const tsr_view_page* page = TESSERA_PAGE_OF(term.entries, number);
            // With the block's generations, lookups of one entity share that test.
            if (!TESSERA_LIKELY((page->live[offset / 64] >> offset % 64 & 1) != 0 &&
                                view->blocks[number].generations[offset] == entity.generation())) {
                return nullptr;
            }
            constexpr std::size_t size = sizeof(T); // NOLINT(bugprone-sizeof-expression)
            return TESSERA_LIKELY(page->values != nullptr)
                       ? page->values + offset * size
                       : mappedValue(page, term.storage, offset, size);
        }
    }
    return findInQuerySlowly(query, entity.bits(), &identityOf<T>);
}

} // namespace detail

/// The terms of a loop, as for `World::each`, whose matches the world keeps. Only its non-const
/// loops bring those up to date, and consume the changes that they visit. Threads may share one,
/// unless they consume outside a parallel section. If it could not be made, or its world is gone,
/// it tests as false and matches nothing.
template <class... Terms>
class Query {
public:
    Query() noexcept = default;
    Query(Query&& other) noexcept : handle_(detail::take(other.handle_)) {}
    Query& operator=(Query&& other) noexcept {
        Query taken(std::move(other));
        detail::trade(handle_, taken.handle_);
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

    bool empty() const noexcept { return !first(); }

    /// The match with the lowest index, or null.
    Entity first() const noexcept {
        tsr_entity entity = TSR_NULL_ENTITY;
        tsr_query_first(handle_, &entity);
        return Entity(entity);
    }

    /// Whether a loop would visit the entity.
    bool contains(Entity entity) const noexcept {
        bool matches = false;
        tsr_query_contains(handle_, entity.bits(), &matches);
        return matches;
    }

    /// As `World::get`, for types that the terms name. The entity need not match the other terms.
    template <class T>
    TESSERA_INLINE auto* get(Entity entity) const noexcept {
        using Plain = std::remove_cv_t<T>;
        return static_cast<typename detail::Offered<T, Terms...>::Type*>(
            detail::findInQuery<Plain, detail::positionOf<Plain, Terms...>()>(handle_, entity));
    }
    template <class A, class B, class... Others>
    TESSERA_INLINE auto get(Entity entity) const noexcept {
        return std::tuple(get<A>(entity), get<B>(entity), get<Others>(entity)...);
    }

    /// As `World::at`, likewise.
    template <class T>
    TESSERA_INLINE auto& at(Entity entity) const {
        auto* value = get<T>(entity);
        if (!TESSERA_LIKELY(value != nullptr)) {
            detail::failToFind(world(), entity.bits(), &detail::identityOf<std::remove_cv_t<T>>);
        }
        return *value;
    }
    template <class A, class B, class... Others>
    TESSERA_INLINE auto at(Entity entity) const {
        return std::tie(at<A>(entity), at<B>(entity), at<Others>(entity)...);
    }

    /// `for (Entity entity : query.entities())`. The range keeps a temporary query alive.
    TESSERA_INLINE auto entities() & noexcept {
        tsr_query_refresh(handle_);
        return detail::EntityRange<const Query&, Consumer<true>>(*this);
    }
    TESSERA_INLINE auto entities() const& noexcept {
        return detail::EntityRange<const Query&, Peeker<true>>(*this);
    }
    TESSERA_INLINE auto entities() && noexcept {
        tsr_query_refresh(handle_);
        return detail::EntityRange<Query, Consumer<true>>(std::move(*this));
    }
    void entities() const&& = delete;

    template <class Body>
    TESSERA_LOCAL_MEMBER void each(Body&& body) {
        run<detail::EntityVisitor, true>(static_cast<Body&&>(body));
    }
    template <class Body>
    TESSERA_LOCAL_MEMBER void each(Body&& body) const {
        run<detail::EntityVisitor, false>(static_cast<Body&&>(body));
    }

    template <class Body>
    TESSERA_LOCAL_MEMBER void eachRun(Body&& body) {
        run<detail::RunVisitor, true>(static_cast<Body&&>(body));
    }
    template <class Body>
    TESSERA_LOCAL_MEMBER void eachRun(Body&& body) const {
        run<detail::RunVisitor, false>(static_cast<Body&&>(body));
    }

    /// As `World::eachInOrder`.
    template <class Body>
    TESSERA_LOCAL_MEMBER bool eachInOrder(Body&& body) {
        return detail::runInOrder<Terms...>(world(), handle_, body);
    }

    /// As `World::eachParallel`.
    template <class Body>
    TESSERA_LOCAL_MEMBER Result<CommandReport> eachParallel(Body&& body) {
        return detail::eachParallel<detail::ownTypes, Terms...>(world(), handle_, body);
    }

    /// Loops over one slice of an open section. Threads may do different slices at once. `body`
    /// may take the slice's `Commands&` first. What it visits is consumed if the section succeeds.
    template <class Body>
    TESSERA_LOCAL_MEMBER BoolResult eachInSlice(const ParallelSection& section, std::size_t slice,
                                                Body&& body) {
        return detail::eachInSlice<detail::ownTypes, Terms...>(handle_, section, slice, body);
    }
    template <class Body>
    TESSERA_LOCAL_MEMBER BoolResult eachInSlice(const ParallelSection& section, std::size_t slice,
                                                Body&& body) const {
        return detail::eachInSlice<detail::peeking, Terms...>(handle_, section, slice, body);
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
        return Consumer<false>(handle_);
    }
    TESSERA_INLINE auto begin() const noexcept { return Peeker<false>(handle_); }
    detail::QueryEnd end() const noexcept { return {}; }

protected:
    tsr_world* world() const noexcept { return detail::worldOf(handle_); }

private:
    friend class World;

    template <bool EntitiesOnly>
    using Peeker = detail::MatchIterator<detail::ValueTerms<Terms...>, EntitiesOnly>;
    template <bool EntitiesOnly>
    using Consumer =
        std::conditional_t<detail::readsChanges<Terms...>,
                           detail::ConsumingIterator<Peeker<EntitiesOnly>>, Peeker<EntitiesOnly>>;

    explicit Query(tsr_query* handle) noexcept : handle_(handle) {}

    template <class Lead, class...>
    TESSERA_LOCAL_MEMBER SparseSet<const detail::ComponentOf<Lead>> leadingSet() const noexcept {
        return {world(), detail::findType(world(), &detail::identityOf<detail::ComponentOf<Lead>>)};
    }

    template <template <class, class, class> class Visitor, bool Writes, class Body>
    TESSERA_INLINE void run(Body&& given) const {
        detail::Nearby<Body> body(static_cast<Body&&>(given));
        detail::Walk walk;
        const tsr_status status = tsr_query_first_batch(handle_, &walk.cursor, Writes, &walk.batch);
        if constexpr (Writes) {
            detail::runConsuming<Visitor, Terms...>(handle_, walk, status, body);
        } else {
            detail::run<Visitor, Terms...>(walk, walk.given(status), body);
        }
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
