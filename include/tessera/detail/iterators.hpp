// What a range `for` over a query steps with.
#ifndef TESSERA_DETAIL_ITERATORS_HPP
#define TESSERA_DETAIL_ITERATORS_HPP

#include <cstddef>
#include <cstdint>
#include <exception>
#include <tuple>
#include <utility>
#include <vector> // Declares the iterator tags, for a fraction of the cost of <iterator>.

#include "consume.hpp"

namespace tessera::detail {

struct QueryEnd {};

/// A run's offsets, so that one path steps through runs and lists alike.
struct RunOffsets {
    std::uint8_t at[TSR_MAX_RUN] = {};

    constexpr RunOffsets() noexcept {
        for (std::size_t offset = 0; offset < TSR_MAX_RUN; ++offset) {
            at[offset] = static_cast<std::uint8_t>(offset);
        }
    }
};
TESSERA_PER_MODULE inline constexpr RunOffsets runOffsets{};

/// Gives a tuple of the entity and each term's value. The world may be changed between steps.
template <class Values, class Indices = decltype(indicesOf(Values{}))>
class MatchIterator;

template <class... Values, std::size_t... K>
class MatchIterator<List<Values...>, std::index_sequence<K...>> {
public:
    using difference_type = std::ptrdiff_t;
    using value_type = std::tuple<Entity, typename Values::Argument...>;

    /// It is at the end.
    MatchIterator() noexcept = default;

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

    TESSERA_INLINE Entity entity() const noexcept { return Entity(entity_); }

    TESSERA_INLINE MatchIterator& operator++() noexcept {
        const bool changed = cursor_.changes->count != cursor_.seen;
        if (TESSERA_LIKELY(!changed && ++at_ < offsetCount_)) {
            readArrays();
        } else if (!changed && at_ != span_.count) {
            read();
        } else if (changed && at_ + 1 != span_.count &&
                   plainlyResumes(cursor_.changes, &cursor_, cursor_.seen, entity_)) {
            cursor_.seen = cursor_.changes->count;
            ++at_;
            read();
        } else {
            step(changed);
        }
        return *this;
    }

    void operator++(int) noexcept { ++*this; }

    TESSERA_INLINE bool operator==(QueryEnd /*end*/) const noexcept { return span_.count == 0; }
    TESSERA_INLINE bool operator!=(QueryEnd /*end*/) const noexcept { return span_.count != 0; }

protected:
    tsr_cursor cursor_{};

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
            span_.offsets = span.shape == TSR_SPAN_RUN ? runOffsets.at : span.offsets;
            offsetCount_ = span_.offsets != nullptr ? span.count : 0;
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
        if (span_.offsets != nullptr) {
            readArrays();
        } else if (span_.shape == TSR_SPAN_DENSE) {
            entity_ = span_.entities[at_];
            ((values_[K] = advance<Values>(arrays_[K], at_)), ...);
        } else {
            const tsr_cell* row = span_.cells + at_ * width;
            entity_ = row->entity;
            ((values_[K] = row[1 + K].value), ...);
        }
    }

    TESSERA_INLINE void readArrays() noexcept {
        const std::size_t offset = span_.offsets[at_];
        entity_ =
            Entity(span_.first + static_cast<uint32_t>(offset), span_.generations[offset]).bits();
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

    tsr_span span_{};
    std::size_t at_ = 0;
    /// The span's count if it is a run or a list, and else zero.
    std::size_t offsetCount_ = 0;
    tsr_entity entity_ = TSR_NULL_ENTITY;
    void* arrays_[width] = {};
    void* values_[width] = {};
};

/// A `MatchIterator` that consumes the changes of each entity that it has given, when it moves on
/// or ends. An exception leaves the last unread. It must not outlive its query.
template <class Values>
class ConsumingIterator : public MatchIterator<Values> {
    using Base = MatchIterator<Values>;

public:
    ConsumingIterator() noexcept = default;
    TESSERA_LOCAL explicit ConsumingIterator(const tsr_query* query) noexcept
        : Base(query), query_(query) {}
    ConsumingIterator(const ConsumingIterator& other) noexcept
        : Base(other), query_(other.query_) {}
    TESSERA_LOCAL ConsumingIterator& operator=(const ConsumingIterator& other) noexcept {
        if (this != &other) {
            leave();
            Base::operator=(other);
            query_ = other.query_;
        }
        return *this;
    }
    TESSERA_LOCAL ~ConsumingIterator() { leave(); }

    TESSERA_INLINE typename Base::value_type operator*() const noexcept {
        hasGiven_ = true;
        return Base::operator*();
    }

    TESSERA_INLINE ConsumingIterator& operator++() {
        if (std::exchange(hasGiven_, false)) {
            CursorConsumer{query_, &this->cursor_}(this->entity().bits());
        }
        Base::operator++();
        return *this;
    }

    TESSERA_LOCAL void operator++(int) { ++*this; }

private:
    /// If the value's copy throws here, the entity only stays unread.
    TESSERA_LOCAL void leave() noexcept {
        if (std::exchange(hasGiven_, false) && std::uncaught_exceptions() == exceptions_) {
            if (const tsr_world* world = worldOf(query_)) {
                Call call(world);
                tsr_cursor_consume(&this->cursor_, this->entity().bits());
                call.end();
            }
        }
    }

    const tsr_query* query_ = nullptr;
    int exceptions_ = std::uncaught_exceptions();
    mutable bool hasGiven_ = false;
};

/// Gives only the entities of `Matches`. The default is the end, as the standard's algorithms want.
template <class Matches>
class EntityIterator {
public:
    using iterator_category = std::input_iterator_tag;
    using difference_type = std::ptrdiff_t;
    using value_type = Entity;
    using reference = Entity;
    using pointer = void;

    EntityIterator() noexcept = default;
    TESSERA_INLINE explicit EntityIterator(const tsr_query* query) noexcept : matches_(query) {}
    EntityIterator(const EntityIterator&) = default;
    TESSERA_LOCAL EntityIterator& operator=(const EntityIterator&) = default;
    TESSERA_LOCAL ~EntityIterator() = default;

    TESSERA_INLINE Entity operator*() const noexcept { return std::get<0>(*matches_); }

    TESSERA_INLINE EntityIterator& operator++() {
        ++matches_;
        return *this;
    }

    TESSERA_LOCAL auto operator++(int) {
        struct Previous {
            Entity entity;
            Entity operator*() const noexcept { return entity; }
        } const previous{**this};
        ++*this;
        return previous;
    }

    TESSERA_INLINE bool operator==(const EntityIterator& other) const noexcept {
        const bool isOver = matches_ == QueryEnd();
        return other.matches_ == QueryEnd()
                   ? isOver
                   : !isOver && matches_.entity() == other.matches_.entity();
    }
    TESSERA_INLINE bool operator!=(const EntityIterator& other) const noexcept {
        return !(*this == other);
    }

private:
    Matches matches_;
};

/// `Held` is a reference to a query, or a temporary query that is kept alive here.
template <class Held, class Matches>
class EntityRange {
public:
    explicit EntityRange(Held query) noexcept : query_(static_cast<Held&&>(query)) {}

    TESSERA_INLINE EntityIterator<Matches> begin() const noexcept {
        return EntityIterator<Matches>(query_.native());
    }
    TESSERA_INLINE EntityIterator<Matches> end() const noexcept { return {}; }

private:
    Held query_;
};

} // namespace tessera::detail

#endif
