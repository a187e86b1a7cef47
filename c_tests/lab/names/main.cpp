// test-std: c++20
// What the lab's headers declare, and what they must leave free. Each of this program's files
// starts with a different header.
#include "entity_manager.h"

// Nothing else is included yet, so these standard headers came with it.
[[maybe_unused]] static void usesTheStandardLibrary() {
    const std::tuple<std::string, std::vector<size_t>, std::array<std::byte, 1>> values;
    [[maybe_unused]] const auto& text = std::get<0>(std::as_const(values));
    assert(text.size() < std::numeric_limits<size_t>::max());
}

#pragma GCC diagnostic ignored "-Wshadow" // Each name is declared both ways on purpose.

// A function clashes with a namespace, an alias or a variable, and a class with a class.
#define IS_FREE(name)                                                                              \
    struct name;                                                                                   \
    void name()
IS_FREE(Position);
IS_FREE(Health);
IS_FREE(Entity);
IS_FREE(World);
IS_FREE(Component);
IS_FREE(Ticket);
IS_FREE(Status);
IS_FREE(Result);
IS_FREE(detail);
IS_FREE(registry);
IS_FREE(manager);
IS_FREE(check);
IS_FREE(vector);
IS_FREE(string);
static_assert(std::is_class_v<Registry<int>> && Pack<int>::size == 1);
#if defined(CHECK) || defined(ASSERT) || defined(TEST) || defined(REQUIRE) || defined(EXPECT)
#error "a macro that lab programs define is taken"
#endif
// Ambiguous if a header said `using namespace`.
[[maybe_unused]] static const struct World* world;
[[maybe_unused]] static const struct vector* numbers;

#include "check.h"

Registry<int> registryFromAnotherFile();

TEST(objects_pass_between_files_that_include_the_headers_in_different_orders) {
    Registry<int> made = registryFromAnotherFile();
    CHECK(made[0] == 7 && made.store(8) == 1);
}
