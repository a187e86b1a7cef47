// test-std: c++20
#include "entity_manager.h"

#include <cstdint>
#include <map>
#include <random>

#include "check.h"
#include "lab_values.hpp"

using Manager = EntityManager<int, std::string, bool>;

static_assert(std::is_nothrow_move_constructible_v<Manager>);
static_assert(std::is_nothrow_move_assignable_v<Manager>);

TEST(each_manager_counts_from_zero_even_with_no_types) {
    Manager first;
    EntityManager<> second;
    CHECK(first.createEntity() == 0 && first.createEntity() == 1 && second.createEntity() == 0);
    second.removeEntity(0);
    CHECK(first.entityCount() == 2 && second.entityCount() == 0);
}

TEST(valid_entity_takes_any_value) {
    Manager manager;
    manager.reserve(1000);
    CHECK(manager.createEntity() == 0 && manager.createEntity() == 1);
    for (const EntityID id : {size_t{2}, size_t{UINT32_MAX}, HIGH_BIT + 1, SIZE_MAX}) {
        CHECK(!manager.validEntity(id));
    }
}

TEST(add_takes_every_kind_of_reference) {
    EntityManager<std::shared_ptr<int>> manager;
    auto pointer = std::make_shared<int>(1);
    manager.addComponent(manager.createEntity(), pointer);
    manager.addComponent(manager.createEntity(), std::as_const(pointer));
    CHECK(pointer.use_count() == 3);
    manager.addComponent(manager.createEntity(), std::move(pointer));
    CHECK(manager.getComponent<std::shared_ptr<int>>(2).use_count() == 3);
}

TEST(an_explicit_template_argument_names_the_component_type) {
    EntityManager<std::string, double, int, Point> manager;
    const std::string constant = "constant";
    std::string variable = longText;
    for (int i = 0; i < 6; ++i) {
        manager.createEntity();
    }
    manager.addComponent<std::string>(0, "literal");
    manager.addComponent<std::string>(1, constant);
    manager.addComponent<std::string>(2, variable);
    manager.addComponent<std::string&>(3, variable);
    manager.addComponent<const std::string&>(4, constant);
    manager.addComponent<std::string>(5, std::string("temporary"));
    manager.addComponent<double>(0, 2);
    manager.addComponent<Point>(0, {1, 2});

    const char* const expected[] = {"literal", "constant", longText,
                                    longText,  "constant", "temporary"};
    for (EntityID id = 0; id < 6; ++id) {
        CHECK(manager.getComponent<std::string>(id) == expected[id]);
    }
    CHECK(variable == longText && manager.getComponent<Point>(0).y == 2);
    CHECK(manager.getComponent<double>(0) == 2.0 && !manager.hasComponent<int>(0));
}

TEST(components_stay_put_and_may_be_the_argument_of_an_add) {
    Manager manager;
    manager.addComponent(manager.createEntity(), std::string("short"));
    const std::string& first = manager.getComponent<std::string>(0);
    for (EntityID id = 1; id < 2000; ++id) {
        manager.addComponent(manager.createEntity(), manager.getComponent<std::string>(id - 1));
    }
    manager.addComponent(0, 1);
    manager.removeEntity(1);
    CHECK(&first == &manager.getComponent<std::string>(0));
    CHECK(first == "short" && manager.getComponent<std::string>(1999) == "short");
}

TEST(bool_empty_local_and_move_only_types_are_stored) {
    struct Tag {};
    struct Local {
        int value;
    };
    EntityManager<bool, Tag, Local, std::unique_ptr<int>, Owners> manager;
    const EntityID id = manager.createEntity();
    manager.addComponent(id, false);
    manager.addComponent(id, Tag{});
    manager.addComponent(id, Local{3});
    manager.addComponent(id, std::make_unique<int>(4));
    manager.addComponent(id, Owners(5));
    bool& flag = manager.getComponent<bool>(id);
    flag = true;

    const auto moved = std::move(manager);
    CHECK(moved.getComponent<bool>(id) && moved.getComponent<Local>(id).value == 3);
    CHECK(moved.hasComponent<Tag>(id) && moved.getRegistry<Tag>().size() == 1);
    CHECK(&moved.getComponent<Tag>(id) == &moved.getRegistry<Tag>()[0]);
    CHECK(*moved.getComponent<std::unique_ptr<int>>(id) == 4);
    CHECK(moved.getComponent<Owners>(id).size() == 5);
}

TEST(removal_and_teardown_destroy_each_value_once) {
    {
        EntityManager<int, Tracked> manager;
        for (int value = 0; value < 3; ++value) {
            manager.addComponent(manager.createEntity(), Tracked(value));
        }
        manager.removeComponent<Tracked>(0);
        CHECK(Tracked::alive == 2 && manager.validEntity(0));
        manager.removeEntity(1);
        CHECK(Tracked::alive == 1);
    }
    CHECK(Tracked::alive == 0);
}

TEST(a_throwing_copy_adds_nothing) {
    EntityManager<Tracked> manager;
    const EntityID id = manager.createEntity();
    const Tracked original(1);
    Tracked::copiesLeft = 0;
    CHECK_THROWS(std::runtime_error, manager.addComponent(id, original));
    CHECK(!manager.hasComponent<Tracked>(id) && Tracked::alive == 1);
    manager.addComponent(id, original);
    CHECK(manager.componentTicket<Tracked>(id) == 0);
}

TEST(members_that_a_world_would_call_are_ignored) {
    struct Hooked {
        static bool onRemove() {
            CHECK(false);
            return false;
        }
    };
    EntityManager<Hooked> manager;
    manager.addComponent(manager.createEntity(), Hooked{});
    manager.removeComponent<Hooked>(0);
    CHECK(!manager.hasComponent<Hooked>(0));
}

TEST(a_copy_is_deep_and_hands_out_the_same_ids_and_tickets) {
    Manager original;
    for (const char* text : {"a", "b", "c", "d"}) {
        original.addComponent(original.createEntity(), std::string(text));
    }
    original.removeEntity(2);
    original.removeEntity(0);
    Manager copy = original;
    copy.getComponent<std::string>(1) = "changed";
    CHECK(original.getComponent<std::string>(1) == "b" && copy.getComponent<std::string>(3) == "d");
    CHECK(copy.componentTicket<std::string>(3) == 3 && !copy.validEntity(2));
    for (const EntityID id : {0U, 2U, 4U}) {
        CHECK(copy.createEntity() == id);
        copy.addComponent(id, std::string());
        CHECK(copy.componentTicket<std::string>(id) == id);
    }

    copy = original;
    copy = *&copy;
    CHECK(copy.entityCount() == 2 && copy.getComponent<std::string>(1) == "b");
}

TEST(a_copy_that_throws_half_way_leaks_nothing_and_keeps_the_target) {
    EntityManager<std::string, Tracked> source;
    for (int value = 0; value < 10; ++value) {
        const EntityID id = source.createEntity();
        source.addComponent(id, Tracked(value));
        source.addComponent(id, std::string(longText));
    }
    decltype(source) target;
    target.addComponent(target.createEntity(), Tracked(77));
    Tracked::copiesLeft = 5;
    CHECK_THROWS(std::runtime_error, target = source);
    CHECK(Tracked::alive == 11 && target.getComponent<Tracked>(0).value == 77);
}

// NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move): that is what is tested.
TEST(a_moved_from_manager_is_empty_and_usable) {
    Manager first;
    first.addComponent(first.createEntity(), 1);
    const int* value = &first.getComponent<int>(0);
    Manager second = std::move(first);
    CHECK(&second.getComponent<int>(0) == value && &second.getRegistry<int>()[0] == value);
    CHECK(first.entityCount() == 0 && !first.validEntity(0));
    CHECK(std::as_const(first).getRegistry<int>().size() == 0);
    CHECK(Manager(first).entityCount() == 0);
    first.addComponent(first.createEntity(), 2);

    second = std::move(first);
    CHECK(second.getComponent<int>(0) == 2 && first.createEntity() == 0);
}
// NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move)

TEST(a_whole_registry_is_read_written_and_iterated_by_reference) {
    Manager manager;
    auto& numbers = manager.getRegistry<int>();
    CHECK(numbers.size() == 0 && numbers.begin() == numbers.end());
    for (int i = 0; i < 3; ++i) {
        manager.createEntity();
    }
    manager.addComponent(2, 20);
    manager.addComponent(0, 5);
    CHECK(numbers.size() == 2 && numbers.valid(1) && !numbers.valid(2));
    CHECK(manager.componentTicket<int>(2) == 0 && numbers[0] == 20);
    for (int& number : numbers) {
        ++number;
    }
    CHECK(manager.getComponent<int>(0) == 6 && manager.getComponent<int>(2) == 21);

    manager.removeEntity(2);
    const auto& reader = std::as_const(manager).getRegistry<int>();
    static_assert(std::is_same_v<decltype(reader[1]), const int&>);
    CHECK(!reader.valid(0) && reader.begin().ticket() == 1);
}

TEST(components_are_found_by_run_time_index) {
    Manager manager;
    const Manager& reader = manager;
    const EntityID id = manager.createEntity();
    manager.addComponent(id, std::string("text"));
    CHECK(!reader.hasComponent(id, 0) && reader.hasComponent(id, 1));
    static_assert(std::is_same_v<decltype(manager.getComponent(id, 1)), void*>);
    static_assert(std::is_same_v<decltype(reader.getComponent(id, 1)), const void*>);
    CHECK(manager.getComponent(id, 1) == &manager.getComponent<std::string>(id));
    CHECK(reader.getComponent(id, 1) == manager.getComponent(id, 1));
}

TEST(readers_are_const_and_results_may_be_discarded) {
    Manager manager;
    const Manager& reader = manager;
    manager.createEntity();
    manager.addComponent(0, 1);
    reader.validEntity(0);
    reader.hasComponent<int>(0);
    reader.getComponent<int>(0);
    reader.entityCount();
    static_assert(std::is_same_v<decltype(reader.getComponent<int>(0)), const int&>);
    CHECK(reader.getComponent<int>(0) == 1 && reader.componentTicket<int>(0) == 0);
}

namespace {

// Numbers as an ordinary solution hands them out.
struct Numbering {
    std::vector<size_t> freed;
    size_t next = 0;

    size_t take() {
        if (freed.empty()) {
            return next++;
        }
        const size_t number = freed.back();
        freed.pop_back();
        return number;
    }
};

} // namespace

TEST(random_calls_agree_with_an_ordinary_solution) {
    std::mt19937 random(7);
    Manager manager;
    Numbering ids;
    Numbering tickets;
    std::map<EntityID, size_t> ticketOf;
    constexpr size_t none = SIZE_MAX;

    for (int step = 0; step < 30000; ++step) {
        const EntityID id = random() % (ids.next + 1);
        const auto entry = ticketOf.find(id);
        CHECK(manager.validEntity(id) == (entry != ticketOf.end()));
        const auto choice = random() % 8;
        if (entry == ticketOf.end() || choice < 3) {
            const EntityID created = manager.createEntity();
            CHECK(created == ids.take());
            ticketOf[created] = none;
            continue;
        }
        size_t& ticket = entry->second;
        CHECK(manager.hasComponent<std::string>(id) == (ticket != none));
        if (ticket != none) {
            CHECK(manager.componentTicket<std::string>(id) == ticket);
            CHECK(manager.getComponent<std::string>(id) == std::to_string(id));
            tickets.freed.push_back(ticket);
        }
        if (choice < 5) {
            manager.removeEntity(id);
            ids.freed.push_back(id);
            ticketOf.erase(entry);
        } else if (ticket != none) {
            manager.removeComponent<std::string>(id);
            ticket = none;
        } else {
            manager.addComponent(id, std::to_string(id));
            ticket = tickets.take();
        }
    }
    CHECK(manager.entityCount() == ticketOf.size() && ids.next > 1000);
}
