// A small page that a removal empties is kept for the next add. Nothing but memory may show that.
#include <utility>
#include <vector>

#include "world_values.hpp"

namespace {

struct Tag {};

template <int Number>
struct Filler {
    int number;
};

/// Adds a `T` to one entity of each of four blocks, and removes it again.
template <class T, class... Args>
std::vector<Entity> comeAndGo(World& world, Args... args) {
    std::vector<Entity> all(1024);
    CHECK(world.create(all.data(), all.size()));
    for (std::size_t at = 5; at < all.size(); at += 256) {
        CHECK(world.emplace<T>(all[at], args...) && world.remove<T>(all[at]));
    }
    CHECK(world.validate());
    return all;
}

template <int... Numbers>
bool addAndRemove(World& world, Entity entity, std::integer_sequence<int, Numbers...> /*all*/) {
    return ((world.emplace<Filler<Numbers>>(entity, 0) && world.remove<Filler<Numbers>>(entity)) &&
            ...);
}

} // namespace

TEST(loops_pass_an_emptied_page_by_until_it_is_used_again) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const std::vector<Entity> all = comeAndGo<T>(world, 1);
        auto query = world.query<T>();
        CHECK(query.empty() && query.begin() == query.end() && world.getSparseSet<T>().empty());
        CHECK(world.emplace<T>(all[700], 7) && world.validate());
        int sum = 0;
        query.each([&](const T& value) { sum += value.value(); });
        CHECK(sum == 7 && query.first() == all[700]);
    });
}

TEST(a_snapshot_leaves_emptied_pages_behind) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const std::vector<Entity> all = comeAndGo<T>(world, 1);
        CHECK(world.restore(world.snapshot()) && world.validate());
        CHECK(world.destroy(all[5]) && world.emplace<T>(all[6], 1) && world.validate());
    });
}

TEST(a_tag_that_comes_and_goes_allocates_nothing) {
    HostMemory memory;
    World world(memory.options());
    const std::vector<Entity> all = comeAndGo<Tag>(world);
    memory.allowance = 0;
    for (const Entity entity : all) {
        CHECK(world.emplace<Tag>(entity));
    }
    CHECK(world.clear<Tag>() && world.emplace<Tag>(all[0]) && world.validate());
}

TEST(a_shrink_frees_emptied_pages) {
    World world;
    const std::vector<Entity> all = comeAndGo<Filler<0>>(world, 0);
    CHECK(world.memoryUse<Filler<0>>() >= 4096);
    CHECK(world.shrink() && world.memoryUse<Filler<0>>() == 0 && world.validate());
}

TEST(emptied_pages_do_not_crowd_a_block) {
    World world;
    const Entity entity = world.create();
    CHECK(addAndRemove(world, entity, std::make_integer_sequence<int, 40>()) && world.validate());
    const tsr_view_world* view = nullptr;
    CHECK(world.emplace<Filler<0>>(entity, 0));
    CHECK(tsr_view_of_world(world.native(), TSR_VIEW_VERSION, &view) == TSR_OK);
    CHECK(tessera::detail::livePage(view->storages, entity.index())->extras == 0);
}

TEST(emptied_pages_go_with_the_last_entity_of_their_block) {
    for (const bool diesInADestructor : {false, true}) {
        World world;
        const Entity entity = world.create();
        const tsr_view_world* view = nullptr;
        CHECK(world.emplace<Filler<0>>(entity, 0) && world.remove<Filler<0>>(entity));
        CHECK(tsr_view_of_world(world.native(), TSR_VIEW_VERSION, &view) == TSR_OK);
        const auto hasPage = [&] {
            return TESSERA_PAGE_OF(view->storages->entries, 0)->values != nullptr;
        };
        CHECK(hasPage());
        if (diesInADestructor) {
            CHECK(world.emplace<LastWord>(entity, [&] { CHECK(world.destroy(entity)); }));
            CHECK(world.remove<LastWord>(entity));
        } else {
            CHECK(world.destroy(entity));
        }
        CHECK(!hasPage() && world.validate());
    }
}
