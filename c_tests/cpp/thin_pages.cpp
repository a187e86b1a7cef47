// A page with few pooled or packed values finds each by a search, of which C++ has its own copy.
#include <iterator>
#include <map>
#include <random>
#include <vector>

#include "world_values.hpp"

TEST(each_value_of_a_thin_page_is_found_as_others_come_and_go) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        std::vector<Entity> all(1024);
        CHECK(world.create(all.data(), all.size()));
        std::minstd_rand random(1);
        std::map<std::size_t, int> expected;
        // It fills to the most that a thin page holds, and at last to one more.
        for (int step = 0; step < 600; ++step) {
            const std::size_t most = step < 550 ? 32 : 33;
            const std::size_t at = 256 + random() % 256;
            if (expected.size() == most) {
                const auto victim = std::next(expected.begin(), static_cast<int>(at % most));
                CHECK(world.remove<T>(all[victim->first]));
                expected.erase(victim);
            } else if (expected.emplace(at, step).second) {
                CHECK(world.emplace<T>(all[at], step));
            }
            for (const auto& [index, number] : expected) {
                CHECK(world.get<T>(all[index])->value() == number);
            }
            std::size_t visits = 0;
            world.each<T>([&](Entity entity, const T& value) {
                CHECK(&value == world.get<T>(entity));
                ++visits;
            });
            CHECK(visits == expected.size());
        }
        CHECK(expected.size() >= 32 && world.validate());
    });
}
