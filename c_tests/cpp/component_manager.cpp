#include <tessera/component_manager.hpp>

#include <any>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "check.h"

using tessera::ComponentManager;

namespace {

struct Shield {
    Shield(int now, int most) : charge(now), capacity(most) {}
    int charge;
    int capacity;
};

struct Point {
    int x, y;
};

struct Fussy {
    explicit Fussy(int number) : value(number) {
        if (number < 0) {
            throw std::invalid_argument("negative");
        }
    }
    int value;
};

// Too long for a string's own buffer, so that AddressSanitizer sees a use after free.
const char* const longText = "a text that is long enough to be kept on the heap";

using Ints = ComponentManager<int>;
static_assert(std::is_same_v<Ints::valueType, std::optional<int>>);
static_assert(std::is_same_v<Ints::referenceType, std::optional<int>&>);
static_assert(std::is_same_v<Ints::constReferenceType, const std::optional<int>&>);
static_assert(std::is_same_v<Ints::containerT, std::vector<std::optional<int>>>);
static_assert(std::is_same_v<Ints::sizeType, Ints::containerT::size_type>);
static_assert(std::is_same_v<Ints::iterator, Ints::containerT::iterator>);
static_assert(std::is_same_v<Ints::constIterator, Ints::containerT::const_iterator>);
static_assert(std::is_nothrow_move_constructible_v<Ints>);
static_assert(std::is_nothrow_move_assignable_v<Ints>);

} // namespace

template class tessera::ComponentManager<std::string>;

TEST(values_are_inserted_changed_listed_and_erased) {
    ComponentManager<Shield> shields;
    shields.insertAt(0, Shield{100, 100});
    shields.emplaceAt(5, 50, 100);
    shields[0]->charge -= 10;

    std::string listing;
    for (std::size_t id = 0; id < shields.size(); ++id) {
        if (const auto& shield = shields[id]) {
            listing += std::to_string(id) + "=" + std::to_string(shield->charge) + "/" +
                       std::to_string(shield->capacity) + " ";
        }
    }
    CHECK_STR_EQ(listing.c_str(), "0=90/100 5=50/100 ");

    shields.erase(5);
    CHECK(shields.size() == 6 && !shields[5]);
}

TEST(ensure_size_adds_empty_slots_and_never_shrinks) {
    Ints ints;
    CHECK(ints.size() == 0 && ints.begin() == ints.end());
    ints.ensureSize(3);
    ints.ensureSize(1);
    CHECK(ints.size() == 4);
    for (const auto& slot : ints) {
        CHECK(!slot);
    }
}

TEST(insert_copies_an_lvalue_moves_an_rvalue_and_returns_the_slot) {
    ComponentManager<std::shared_ptr<int>> pointers;
    auto pointer = std::make_shared<int>(1);
    const auto& copied = pointers.insertAt(1, pointer);
    CHECK(&copied == &pointers[1] && pointer.use_count() == 2);
    CHECK(pointers.insertAt(0, std::move(pointer))->use_count() == 2);
}

TEST(replacing_and_erasing_release_the_old_value) {
    ComponentManager<std::shared_ptr<int>> pointers;
    const auto pointer = std::make_shared<int>(1);
    pointers.insertAt(0, pointer);
    pointers.insertAt(1, pointer);
    pointers.emplaceAt(0);
    CHECK(pointer.use_count() == 2 && pointers[0].has_value());
    pointers.erase(1);
    CHECK(pointer.use_count() == 1);
}

TEST(aggregates_move_only_and_unassignable_types_are_stored) {
    ComponentManager<Point> points;
    CHECK(points.emplaceAt(2, 3, 4)->y == 4);
    CHECK(points.insertAt(2, {5, 6})->x == 5);

    ComponentManager<std::unique_ptr<int>> owners;
    owners.insertAt(0, std::make_unique<int>(7));
    owners.ensureSize(100);
    CHECK(**owners[0] == 7);

    struct Fixed {
        const int value;
    };
    ComponentManager<Fixed> fixed;
    fixed.insertAt(0, Fixed{1});
    CHECK(fixed.insertAt(0, Fixed{2})->value == 2);
}

TEST(an_argument_may_be_an_element_while_the_manager_grows) {
    ComponentManager<std::string> texts;
    texts.insertAt(0, longText);
    CHECK(texts.insertAt(100, *texts[0]) == longText);
    CHECK(texts.emplaceAt(1000, texts[100]->c_str()) == longText);
    CHECK(texts.insertAt(10000, std::move(*texts[1000])) == longText);
    CHECK(texts[0] == longText);
}

TEST(an_argument_may_be_the_value_that_it_replaces) {
    ComponentManager<std::string> texts;
    texts.insertAt(0, longText);
    CHECK(texts.insertAt(0, *texts[0]) == longText);
    CHECK(texts.insertAt(0, std::move(*texts[0])) == longText);
    CHECK(texts.emplaceAt(0, texts[0]->c_str() + 2) == longText + 2);
}

TEST(a_throwing_constructor_changes_nothing) {
    ComponentManager<Fussy> values;
    values.emplaceAt(1, 7);
    for (const std::size_t position : {0U, 1U, 50U}) {
        CHECK_THROWS(std::invalid_argument, values.emplaceAt(position, -1));
        CHECK(values.size() == 2 && !values[0] && values[1]->value == 7);
    }
}

TEST(get_index_finds_each_slot_and_no_foreign_one) {
    Ints ints;
    const std::optional<int> outsider = 1;
    CHECK(ints.getIndex(outsider) == Ints::npos);
    ints.insertAt(9, 1);
    std::size_t expected = 0;
    for (auto slot = ints.cbegin(); slot != ints.cend(); ++slot) {
        CHECK(ints.getIndex(*slot) == expected++);
    }
    CHECK(expected == 10);
    const Ints copy = ints;
    CHECK(ints.getIndex(outsider) == Ints::npos);
    CHECK(ints.getIndex(copy[9]) == Ints::npos && copy.getIndex(ints[9]) == Ints::npos);
}

TEST(erasing_an_empty_or_missing_slot_does_nothing) {
    Ints ints;
    ints.insertAt(1, 5);
    for (const std::size_t position : {std::size_t{0}, std::size_t{2}, SIZE_MAX}) {
        ints.erase(position);
        CHECK(ints.size() == 2 && ints[1] == 5);
    }
}

TEST(an_impossible_position_throws_and_loses_nothing) {
    Ints ints;
    ints.insertAt(0, 5);
    CHECK_THROWS(std::length_error, ints.ensureSize(SIZE_MAX));
    CHECK_THROWS(std::length_error, ints.ensureSize(SIZE_MAX - 1));
    CHECK_THROWS(std::length_error, ints.insertAt(SIZE_MAX, 1));
    CHECK(ints.size() == 1 && ints[0] == 5);
}

TEST(it_copies_moves_and_lives_in_an_any) {
    Ints first;
    first.insertAt(2, 5);
    std::any boxed = first;
    std::any_cast<Ints&>(boxed)[2] = 6;
    CHECK(first[2] == 5);

    const auto* slot = &first[2];
    Ints second = std::move(first);
    CHECK(&second[2] == slot);
    first = std::any_cast<Ints&>(boxed);
    CHECK(first[2] == 6);
}

TEST(filling_slot_after_slot_reallocates_rarely) {
    Ints ints;
    int reallocations = 0;
    const void* storage = nullptr;
    for (std::size_t position = 0; position < 10000; ++position) {
        ints.insertAt(position, 1);
        reallocations += std::exchange(storage, &ints[0]) != &ints[0];
    }
    CHECK(reallocations < 40);
}
