// test-std: c++20
#include "registry.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>

#include "check.h"
#include "lab_values.hpp"

static_assert(std::is_nothrow_move_constructible_v<Registry<std::string>>);
static_assert(std::is_nothrow_move_assignable_v<Registry<std::string>>);

TEST(each_registry_counts_from_zero) {
    Registry<int> first;
    Registry<int> second;
    CHECK(first.store(1) == 0 && first.store(2) == 1 && second.store(3) == 0);
}

TEST(the_last_freed_ticket_is_reused_first_even_after_emptying) {
    Registry<int> registry;
    for (int value = 0; value < 4; ++value) {
        registry.store(value);
    }
    for (const size_t ticket : {2U, 0U, 3U, 1U}) {
        registry.remove(ticket);
    }
    for (const size_t ticket : {1U, 3U, 0U, 2U, 4U}) {
        CHECK(registry.store(0) == ticket);
    }
}

TEST(valid_takes_any_value) {
    Registry<int> registry;
    registry.store(1);
    registry.store(2);
    for (const size_t ticket : {size_t{2}, size_t{UINT32_MAX}, HIGH_BIT + 1, SIZE_MAX}) {
        CHECK(!registry.valid(ticket));
    }
}

TEST(store_leaves_an_lvalue_and_moves_from_an_rvalue) {
    Registry<std::shared_ptr<int>> registry;
    auto pointer = std::make_shared<int>(1);
    registry.store(pointer);
    registry.store(std::as_const(pointer));
    CHECK(pointer.use_count() == 3);
    registry.store(std::move(pointer));
    CHECK(registry[2].use_count() == 3);
}

TEST(store_takes_things_that_convert_and_braced_lists) {
    Registry<std::string> texts;
    CHECK(texts[texts.store("text")] == "text");
    CHECK(texts[texts.store({})].empty());
    Registry<double> numbers;
    CHECK(numbers[numbers.store(2)] == 2.0);
    Registry<Point> points;
    CHECK(points[points.store({1, 2})].y == 2);
    CHECK(points[points.store({.x = 3, .y = 4})].x == 3);
    Registry<std::vector<int>> lists;
    CHECK(lists[lists.store({5, 6})] == std::vector<int>{5, 6});
}

TEST(store_takes_an_element_of_the_same_registry_while_it_grows) {
    Registry<std::string> registry;
    size_t last = registry.store(longText);
    for (int i = 0; i < 2000; ++i) {
        last = registry.store(registry[last]);
    }
    CHECK(registry[last] == longText && registry[0] == longText);
}

TEST(values_stay_where_they_are_so_short_strings_survive_growth) {
    Registry<std::string> registry;
    const std::string& first = registry[registry.store("short")];
    for (int i = 0; i < 2000; ++i) {
        registry.store("other");
    }
    registry.remove(1);
    registry.reserve(50000);
    CHECK(&first == &registry[0] && first == "short");
}

TEST(a_bool_is_a_real_bool) {
    Registry<bool> registry;
    bool& flag = registry[registry.store(false)];
    flag = true;
    CHECK(registry[0]);
}

TEST(move_only_local_empty_and_overaligned_types_are_stored) {
    Registry<std::unique_ptr<int>> pointers;
    CHECK(*pointers[pointers.store(std::make_unique<int>(4))] == 4);

    Registry<Owners> owners;
    owners[owners.store(Owners(1))][0] = std::make_unique<int>(5);
    const Registry<Owners> moved = std::move(owners);
    CHECK(*moved[0][0] == 5);

    struct Empty {};
    Registry<Empty> empties;
    CHECK(empties.store({}) == 0 && empties.store({}) == 1 && empties.valid(1));

    struct alignas(4096) Wide {
        char byte;
    };
    Registry<Wide> wides;
    for (int i = 0; i < 20; ++i) {
        CHECK(reinterpret_cast<std::uintptr_t>(&wides[wides.store({})]) % 4096 == 0);
    }
}

TEST(a_type_may_hold_a_registry_of_itself) {
    struct Node {
        int value;
        Registry<Node> children;
    };
    Node root{1, {}};
    root.children.store({2, {}});
    const Node copy = root;
    CHECK(copy.children[0].value == 2 && &copy.children[0] != &root.children[0]);
}

TEST(each_value_is_destroyed_once) {
    {
        Registry<Tracked> registry;
        for (int value = 0; value < 100; ++value) {
            registry.store(Tracked(value));
        }
        registry.remove(40);
        CHECK(Tracked::alive == 99);
    }
    CHECK(Tracked::alive == 0);
}

TEST(a_destructor_may_use_its_registry) {
    Registry<std::shared_ptr<void>> registry;
    registry.store(std::shared_ptr<void>(nullptr, [&registry](void*) {
        CHECK(!registry.valid(0));
        registry.remove(1);
        CHECK(registry.store(nullptr) == 1);
    }));
    registry.store(nullptr);
    registry.remove(0);
    CHECK(registry.size() == 1 && registry.store(nullptr) == 0);
}

TEST(a_throwing_copy_uses_up_no_ticket) {
    Registry<Tracked> registry;
    const Tracked original(1);
    const auto failOnce = [&] {
        Tracked::copiesLeft = 0;
        CHECK_THROWS(std::runtime_error, registry.store(original));
    };
    failOnce();
    CHECK(registry.size() == 0 && !registry.valid(0) && registry.store(original) == 0);
    registry.store(original);
    registry.remove(0);
    failOnce();
    CHECK(registry.store(original) == 0 && registry.store(original) == 2 && Tracked::alive == 4);
}

TEST(a_copy_is_deep_and_hands_out_the_same_tickets) {
    Registry<std::string> original;
    for (const char* text : {"a", "b", "c", "d"}) {
        original.store(text);
    }
    original.remove(2);
    original.remove(0);
    Registry<std::string> copy = original;
    copy[1] = "changed";
    CHECK(original[1] == "b" && copy[3] == "d" && copy.size() == 2 && !copy.valid(2));
    for (const size_t ticket : {0U, 2U, 4U}) {
        CHECK(copy.store("") == ticket);
    }

    copy = original;
    copy = *&copy;
    CHECK(copy.size() == 2 && copy[1] == "b");
}

TEST(a_copy_that_throws_half_way_leaks_nothing_and_keeps_the_target) {
    Registry<Tracked> source;
    for (int value = 0; value < 10; ++value) {
        source.store(Tracked(value));
    }
    Registry<Tracked> target;
    target.store(Tracked(77));
    Tracked::copiesLeft = 5;
    CHECK_THROWS(std::runtime_error, target = source);
    CHECK(Tracked::alive == 11 && target.size() == 1 && target[0].value == 77);
}

// NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move): that is what is tested.
TEST(a_moved_from_registry_is_empty_and_usable) {
    Registry<Tracked> first;
    const Tracked* value = &first[first.store(Tracked(1))];
    Registry<Tracked> second = std::move(first);
    CHECK(&second[0] == value);
    CHECK(first.size() == 0 && !first.valid(0) && first.begin() == first.end());
    CHECK(Registry<Tracked>(first).size() == 0);
    CHECK(first.store(Tracked(2)) == 0);

    second = std::move(first);
    CHECK(Tracked::alive == 1 && second[0].value == 2 && first.size() == 0);
    first.reserve(4);
    CHECK(first.store(Tracked(3)) == 0);
}
// NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move)

TEST(iteration_gives_live_values_in_ticket_order) {
    Registry<size_t> registry;
    CHECK(registry.begin() == registry.end());
    std::vector<size_t> expected;
    for (size_t value = 0; value < 3000; ++value) {
        registry.store(value);
    }
    for (size_t ticket = 0; ticket < 3000; ++ticket) {
        if (ticket % 7 == 3 && (ticket < 500 || ticket > 2500)) {
            expected.push_back(ticket);
        } else {
            registry.remove(ticket);
        }
    }
    const Registry<size_t>& reader = registry;
    static_assert(std::is_same_v<decltype(*reader.begin()), const size_t&>);
    CHECK(std::vector<size_t>(reader.begin(), reader.end()) == expected);
    for (auto value = registry.begin(); value != registry.end(); ++value) {
        CHECK(value.ticket() == *value);
        *value = 0;
    }
    CHECK(std::count(reader.begin(), reader.end(), 0U) == std::ssize(expected));
}

TEST(a_loop_may_remove_the_value_that_it_stands_on_and_later_ones) {
    Registry<int> registry;
    for (int value = 0; value < 10; ++value) {
        registry.store(value);
    }
    std::vector<int> seen;
    for (auto value = registry.begin(); value != registry.end(); ++value) {
        seen.push_back(*value);
        registry.remove(value.ticket() + 1);
        registry.remove(value.ticket());
    }
    CHECK(seen == std::vector<int>{0, 2, 4, 6, 8});
}

TEST(readers_are_const_and_results_may_be_discarded) {
    Registry<int> registry;
    const Registry<int>& reader = registry;
    registry.store(1);
    reader.valid(0);
    reader.size();
    reader[0];
    CHECK(reader.valid(0) && reader.size() == 1 && reader[0] == 1);
}

Registry<std::string> globalRegistry;

TEST(a_registry_may_be_a_global) {
    CHECK(globalRegistry[globalRegistry.store(longText)] == longText);
}
