// C++ sets a type up at its first use. A rollback to before that leaves no trace of it.
#include <string>
#include <tessera.hpp>

#include "check.h"

namespace {

using tessera::Layout;
using tessera::World;

std::string events;

template <char Letter, Layout>
struct Part {
    int value = 0;
    void Update(float /*dt*/) { events += Letter; }
};

template <char Letter>
struct Tag {
    void Update(float /*dt*/) { events += Letter; }
};

template <char Letter>
struct Owner {
    int value = 0;
    ~Owner() { events += Letter; }
};

struct Timed {
    static constexpr float UpdateInterval = 1;
    int runs = 0;
    void Update(float /*dt*/) { ++runs; }
};

struct Base {
    char letter;
    void Update(float /*dt*/) const { events += letter; }
};

template <char Letter>
struct Child : Base {
    Child() : Base{Letter} {}
};

const tessera::RegisterChildClass<Base, Child<'a'>> childA;
const tessera::RegisterChildClass<Base, Child<'b'>> childB;

} // namespace

template <char Letter, Layout Chosen>
struct tessera::ComponentTraits<Part<Letter, Chosen>> {
    static constexpr Layout layout = Chosen;
};

namespace {

/// The events of `play` in a new world, which must be the same after `mispredict` is rolled back.
template <class Mispredict, class Play>
std::string replay(Mispredict mispredict, Play play) {
    std::string seen[2];
    for (const bool rollsBack : {false, true}) {
        World world;
        const tessera::Snapshot start = world.snapshot();
        if (rollsBack) {
            mispredict(world);
            world.update(0.75F).throwIfFailed();
            world.restore(start).throwIfFailed();
            CHECK(world.systems().empty());
        }
        events.clear();
        play(world);
        seen[rollsBack] = events;
        CHECK(world.validate());
    }
    CHECK_STR_EQ(seen[1].c_str(), seen[0].c_str());
    return seen[0];
}

template <class A, class B>
std::string updateBoth() {
    return replay([](World& world) { world.spawn(B{}); },
                  [](World& world) {
                      world.spawn(A{});
                      world.emplace<B>(world.create());
                      world.update(1).throwIfFailed();
                  });
}

template <Layout Chosen>
std::string updateParts() {
    return updateBoth<Part<'a', Chosen>, Part<'b', Chosen>>();
}

} // namespace

TEST(default_systems_keep_their_order) {
    CHECK(updateParts<Layout::Auto>() == "ab");
    CHECK(updateParts<Layout::Indexed>() == "ab");
    CHECK(updateParts<Layout::Pooled>() == "ab");
    CHECK(updateParts<Layout::Packed>() == "ab");
    CHECK(updateBoth<Tag<'a'>, Tag<'b'>>() == "ab");
}

TEST(child_classes_keep_their_order) {
    CHECK(updateBoth<Child<'a'>, Child<'b'>>().size() == 2);
}

TEST(destructors_keep_their_order) {
    const std::string order =
        replay([](World& world) { world.emplace<Owner<'b'>>(world.create()); },
               [](World& world) {
                   const tessera::Entity entity = world.create();
                   world.emplace<Owner<'a'>>(entity);
                   world.emplace<Owner<'b'>>(entity);
                   world.destroy(entity);
               });
    CHECK(order.size() == 2);
}

TEST(a_timer_starts_at_the_first_use) {
    const std::string runs = replay([](World& world) { world.spawn(Timed{}); },
                                    [](World& world) {
                                        world.update(0.5F).throwIfFailed();
                                        const tessera::Entity entity = world.spawn(Timed{});
                                        for (int frame = 0; frame < 5; ++frame) {
                                            world.update(0.25F).throwIfFailed();
                                            events +=
                                                std::to_string(world.get<Timed>(entity)->runs);
                                        }
                                    });
    CHECK(runs == "00011");
}

TEST(a_type_first_used_in_an_update_waits_for_the_next) {
    const auto play = [](World& world) {
        world.addSystem({"spawn", -1}, [&](tessera::Commands& commands) {
            events += '|';
            world.spawn(Tag<'a'>{});
            commands.spawn(Tag<'b'>{});
        });
        world.update(1).throwIfFailed();
        world.update(1).throwIfFailed();
        world.removeSystem("spawn");
    };
    CHECK(replay(play, play) == "||aabb");
}

TEST(a_singleton_is_a_first_use) {
    const std::string order = replay([](World& world) { world.emplaceSingleton<Tag<'b'>>(); },
                                     [](World& world) {
                                         world.emplaceSingleton<Tag<'a'>>();
                                         world.spawn(Tag<'b'>{});
                                         world.spawn(Tag<'a'>{});
                                         world.update(1).throwIfFailed();
                                     });
    CHECK(order == "ab");
}

TEST(a_query_made_in_the_abandoned_future_still_works) {
    World world;
    const tessera::Snapshot start = world.snapshot();
    world.spawn(Timed{});
    tessera::Query<Timed> query = world.query<Timed>();
    world.restore(start).throwIfFailed();
    world.spawn(Timed{7});
    int sum = 0;
    query.each([&](const Timed& timed) { sum += timed.runs; });
    CHECK(sum == 7);
}
