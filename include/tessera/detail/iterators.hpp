// What a range `for` over a query steps with.
#ifndef TESSERA_DETAIL_ITERATORS_HPP
#define TESSERA_DETAIL_ITERATORS_HPP

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <tuple>
#include <utility>
#include <vector> // Declares the iterator tags, for a fraction of the cost of <iterator>.

#include "consume.hpp"
#include "take.hpp"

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

/// Room for the rows or the offsets of a span that the world does not keep.
struct OwnCells {
    static constexpr std::size_t count = 96;
    tsr_cell at[count];
};

/// Gives a tuple of the entity and each term's value, or with `EntitiesOnly` the entity alone. The
/// world may be changed between steps.
template <class Values, bool EntitiesOnly, class Indices = decltype(indicesOf(Values{}))>
class MatchIterator;

template <class... Values, bool EntitiesOnly, std::size_t... K>
class MatchIterator<List<Values...>, EntitiesOnly, std::index_sequence<K...>> {
public:
    using difference_type = std::ptrdiff_t;
    using value_type =
        std::conditional_t<EntitiesOnly, Entity, std::tuple<Entity, typename Values::Argument...>>;

    /// It is at the end.
    MatchIterator() noexcept = default;

    TESSERA_INLINE explicit MatchIterator(const tsr_query* query) noexcept {
        tsr_cursor cursor;
        tsr_query_begin(query, &cursor);
        cursor_ = cursor;
        moveOn();
    }

    TESSERA_INLINE value_type operator*() const noexcept {
        if constexpr (EntitiesOnly) {
            return entity_;
        } else {
            return {entity_, typename Values::Array{
                                 static_cast<typename Values::Pointer>(values_[K])}[0]...};
        }
    }

    TESSERA_INLINE Entity entity() const noexcept { return entity_; }

    TESSERA_INLINE MatchIterator& operator++() noexcept {
        if (!TESSERA_LIKELY(cursor_.changes->count == cursor_.seen)) {
            catchUp();
        }
        moveOn();
        return *this;
    }

    void operator++(int) noexcept { ++*this; }

    TESSERA_INLINE bool operator==(QueryEnd /*end*/) const noexcept { return isOver_; }
    TESSERA_INLINE bool operator!=(QueryEnd /*end*/) const noexcept { return !isOver_; }

protected:
    tsr_cursor cursor_{};

private:
    static constexpr std::size_t width = sizeof...(K) + 1;

#ifdef __clang__
    // Clang keeps the whole iterator in memory if any member is read at a variable place.
    using Readable = const OwnCells;
#else
    using Readable = const OwnCells&;
#endif

    // The library works on copies of the cursor, so that the compiler can keep the iterator in
    // registers.

    /// After a change to the world, drops the rest of the span unless that still holds.
    TESSERA_INLINE void catchUp() noexcept {
        if (plainlyResumes(cursor_.changes, &cursor_, cursor_.seen, index_)) {
            cursor_.seen = cursor_.changes->count;
            return;
        }
        tsr_cursor cursor = cursor_;
        if (tsr_cursor_resume(&cursor, atIndex(index_)) != TSR_OK) {
            tsr_cursor_rewind(&cursor, atIndex(index_));
            offsetAt_ = -1;
            row_ = rowsEnd_;
            listedAt_ = listedCount_;
        }
        cursor_ = cursor;
    }

    TESSERA_INLINE void moveOn() noexcept {
        while (!TESSERA_LIKELY(++offsetAt_ != 0)) {
            offsetAt_ = -1;
            if (TESSERA_LIKELY(row_ != rowsEnd_)) {
                readRow(row_);
                row_ += width;
                isOver_ = false;
                return;
            }
            if (listedAt_ != listedCount_) {
                readListed(listedAt_++);
                isOver_ = false;
                return;
            }
            if (!takeSpan()) {
                isOver_ = true;
                return;
            }
        }
        if constexpr (EntitiesOnly) {
            // All that the body looks up waits for its entity, so that is read a step ahead.
            entity_ = upcoming_;
            index_ = entity_.index();
            upcoming_ = entityAt(offsetsEnd_[offsetAt_]);
        } else {
            readAt(offsetsEnd_[offsetAt_]);
        }
        isOver_ = false;
    }

    TESSERA_INLINE void readAt(std::uint32_t offset) noexcept {
        entity_ = entityAt(offset);
        index_ = first_ + offset;
        ((values_[K] = advance<Values>(arrays_[K], offset)), ...);
    }

    TESSERA_INLINE Entity entityAt(std::uint32_t offset) const noexcept {
        return {first_ + offset, generations_[offset]};
    }

    TESSERA_INLINE bool takeSpan() noexcept {
        tsr_cursor cursor = cursor_;
        tsr_span span;
        OwnCells own;
        const tsr_status status = tsr_cursor_next_span(&cursor, &span, own.at, OwnCells::count);
        cursor_ = cursor;
        if (status != TSR_OK) {
            return false;
        }
        const bool isOfRows = span.shape == TSR_SPAN_ROWS;
        const bool isOwn =
            isOfRows ? span.cells == own.at : static_cast<const void*>(span.offsets) == own.at;
        if (isOwn) {
            own_ = own;
            span.offsets = nullptr;
        } else if (isOfRows) {
            row_ = span.cells;
            rowsEnd_ = row_ + span.count * width;
            return true;
        }
        const std::uint8_t* offsets = span.shape == TSR_SPAN_RUN ? runOffsets.at : span.offsets;
        const std::size_t offsetCount = offsets != nullptr ? span.count : 0;
        offsetsEnd_ = offsets + offsetCount;
        // Reading ahead takes the first offset here, and leaves the last entity to `readListed`.
        const std::size_t steps = offsetCount - (EntitiesOnly && offsets != nullptr);
        offsetAt_ = -1 - static_cast<std::ptrdiff_t>(steps);
        first_ = span.first;
        generations_ = span.generations;
        upcoming_ = offsets != nullptr ? entityAt(offsets[0]) : Entity();
        listedAt_ = 0;
        listedCount_ = span.count - steps;
        entities_ = span.entities;
        if (!isOfRows) {
            ((arrays_[K] = span.cells[K].value), ...);
        }
        return true;
    }

    TESSERA_INLINE void readRow(const tsr_cell* row) noexcept {
        entity_ = Entity(row->entity);
        index_ = entity_.index();
        ((values_[K] = row[1 + K].value), ...);
    }

    /// It must be given each place in turn, from zero, and so reads `own_` once for each cell.
    TESSERA_INLINE std::uint8_t ownOffset(std::size_t at) noexcept {
        std::uint8_t offsets[sizeof(tsr_cell)];
        if (!TESSERA_LIKELY(at % sizeof offsets != 0)) {
            Readable own = own_;
            offsetCell_ = own.at[at / sizeof offsets];
        }
        std::memcpy(offsets, &offsetCell_, sizeof offsets);
        return offsets[at % sizeof offsets];
    }

    TESSERA_INLINE void readListed(std::size_t at) noexcept {
        if (EntitiesOnly && upcoming_) {
            entity_ = upcoming_;
        } else if (entities_ != nullptr) {
            entity_ = Entity(entities_[at]);
            ((values_[K] = advance<Values>(arrays_[K], at)), ...);
        } else if (generations_ != nullptr) {
            readAt(ownOffset(at));
            return;
        } else {
            // Not `readRow`: a pointer into the iterator would keep all of it in memory.
            Readable own = own_;
            entity_ = Entity(own.at[at * width].entity);
            ((values_[K] = own.at[at * width + 1 + K].value), ...);
        }
        index_ = entity_.index();
    }

    template <class Value>
    static TESSERA_INLINE void* advance(void* array, std::size_t by) noexcept {
        const bool isAbsent = (Value::flags & TSR_TERM_OPTIONAL) != 0 && array == nullptr;
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the component may be a pointer
        return isAbsent
                   ? nullptr
                   : static_cast<unsigned char*>(array) + by * sizeof(typename Value::Component);
    }

    // In a run or a kept list: the place in its offsets, counted from their end. Otherwise -1.
    std::ptrdiff_t offsetAt_ = -1;
    const std::uint8_t* offsetsEnd_ = nullptr;
    const std::uint32_t* generations_ = nullptr;
    std::uint32_t first_ = 0;
    // In kept rows: those that are left.
    const tsr_cell* row_ = nullptr;
    const tsr_cell* rowsEnd_ = nullptr;
    // In a dense span, or one that lies in `own_`: the place of the next entity, and their number.
    std::size_t listedAt_ = 0;
    std::size_t listedCount_ = 0;
    const tsr_entity* entities_ = nullptr;
    Entity entity_;
    Entity upcoming_;
    // That of `entity_`. Apart, so that a body which wants no entity loads no generation.
    std::uint32_t index_ = 0;
    bool isOver_ = true;
    void* arrays_[width] = {};
    void* values_[width] = {};
    OwnCells own_;
    // The cell of `own_` that has the latest offset.
    tsr_cell offsetCell_{};
};

/// A `MatchIterator` that consumes the changes of each entity that it has given, when it moves on
/// or ends. An exception leaves the last unread. It must not outlive its query.
template <class Base>
class ConsumingIterator : public Base {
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
        if (detail::take(hasGiven_)) {
            CursorConsumer{query_, &this->cursor_}(this->entity().bits());
        }
        Base::operator++();
        return *this;
    }

    TESSERA_LOCAL void operator++(int) { ++*this; }

private:
    /// If the value's copy throws here, the entity only stays unread.
    TESSERA_LOCAL void leave() noexcept {
        if (detail::take(hasGiven_) && std::uncaught_exceptions() == exceptions_) {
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

/// Gives the entities of `Matches`. The default is the end, as the standard's algorithms want.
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

    TESSERA_INLINE Entity operator*() const noexcept { return *matches_; }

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
