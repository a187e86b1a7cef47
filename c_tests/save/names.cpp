// Which types and lists of fields a load knows, and how it tells of what it leaves out.
#include <stdexcept>

#include "saved_values.hpp"

namespace game::items {
struct Sword {
    int edge, weight;
};
struct Shield {
    int weight, edge;
};
struct Rack {
    Sword swords[2];
};
template <class T>
struct Box {
    T content;
};
} // namespace game::items
TESSERA_FIELDS(game::items::Sword, edge, weight);
TESSERA_FIELDS(game::items::Shield, weight, edge);
TESSERA_FIELDS(game::items::Rack, swords);
template <class T>
TESSERA_FIELDS(game::items::Box<T>, content);

namespace {

struct Gold {
    int coins;
};
struct Ticking {
    int ticks;
    void Update(float /*dt*/) { ++ticks; }
};
struct OnlyRead {
    int number;
};
struct Spare {};
struct Twin {
    int number;
};
struct OtherTwin {
    int number;
};

enum Unsigned { Idle, Walking };
enum Signed { None = -1, Resting, Running };

struct Before {
    Unsigned state;
    short slots[3];
    std::string motto;
};
TESSERA_FIELDS(Before, state, slots, motto);

struct After {
    Signed state;
    double slots[2];
};
TESSERA_FIELDS(After, state, slots);

struct Half {
    float x, y;
};
TESSERA_FIELDS(Half, x);

struct Lister {
    std::string text;

    void operator()(const tsr_skipped& skipped) {
        const char* const kinds[] = {"", "components ", "singleton ", "field ", "system "};
        text += kinds[skipped.kind] + std::string(skipped.name) + '.' + skipped.field + '*' +
                std::to_string(skipped.count) + "; ";
    }
};

} // namespace

/// Its member is defined nowhere, as a host's may be for a plugin.
struct Foreign {
    int number;
    void Update(float dt);
};

#define NAME(Type, text)                                                                           \
    template <>                                                                                    \
    struct tessera::ComponentTraits<Type> {                                                        \
        static constexpr const char* name = text;                                                  \
    }
NAME(Gold, "Gold");
NAME(Ticking, "Ticking");
NAME(OnlyRead, "OnlyRead");
NAME(Spare, "Spare");
NAME(Twin, "Twin");
NAME(OtherTwin, "Twin");
NAME(Foreign, "Foreign");

TEST(a_list_at_global_scope_takes_effect) {
    using namespace game::items;
    World from;
    World to;
    CHECK(from.registerComponent<Sword>("Arm") && to.registerComponent<Shield>("Arm"));
    const Entity entity = from.spawn(Sword{1, 2});
    CHECK_DONE(load(to, saved(from)));
    CHECK(to.get<Shield>(entity)->edge == 1 && to.get<Shield>(entity)->weight == 2);
    CHECK(to.typeFields(*to.useComponent<Box<Rack>>()).size() == 4);
}

TEST(a_load_or_a_merge_registers_the_named_types_that_the_save_has) {
    World from;
    CHECK(from.registerComponent<int>("OnlyRead") && from.useComponent<Spare>());
    const Entity entity = from.spawn(Ticking{0}, 7);
    CHECK(from.emplaceSingleton<Gold>(5));
    World to;
    CHECK_DONE(load(to, saved(from)));
    to.update(1);
    CHECK(to.get<Ticking>(entity)->ticks == 1 && to.get<OnlyRead>(entity)->number == 7);
    CHECK(to.singleton<Gold>()->coins == 5);
    CHECK(to.typeId<Spare>() == TSR_NO_TYPE && !to.has<Foreign>(entity));
    World merged;
    CHECK_DONE(merge(merged, saved(from)));
    CHECK(merged.count<Ticking>() == 1);
}

TEST(a_name_that_two_types_have_is_not_guessed_at) {
    World from;
    const Entity entity = from.spawn(Twin{1});
    World to;
    CHECK_REFUSED(load(to, saved(from)), Status::UnknownType, "\"Twin\"");
    CHECK(to.useComponent<OtherTwin>() && load(to, saved(from)));
    CHECK(to.get<OtherTwin>(entity)->number == 1);
}

TEST(the_caller_is_told_all_that_a_load_or_a_merge_skips) {
    World from = worldOfSavedTypes();
    CHECK(from.registerComponent<Before>("Hero"));
    const Entity hero = from.spawn(Before{Walking, {1, -2, 3}, "on"}, Position{}, Depth{}, Unit{});
    CHECK(from.spawn(Depth{}) && from.emplaceSingleton<Journal>() && from.emplaceSingleton<Gold>());
    CHECK(from.addSystem<Depth>({"sink"}, [](Depth& /*depth*/) {}));
    World to;
    CHECK(to.registerComponent<After>("Hero") && to.registerComponent<Half>("Position"));
    CHECK(to.registerComponent<Cache>("Unit"));
    const std::string common = "components Depth.*2; field Hero.slots*1; field Hero.motto*1; "
                               "field Position.*4; components Unit.*1; system sink.*1; ";

    std::istringstream in(saved(from));
    CHECK_THROWS(std::runtime_error, to.load(in, {true}, [](const tsr_skipped& /*skipped*/) {
        throw std::runtime_error("nothing may be lost");
    }));
    CHECK(to.entityCount() == 0);
    Lister loading;
    CHECK_DONE(to.load(in.seekg(0), {true}, loading));
    CHECK(loading.text == "singleton Journal.*1; " + common);
    CHECK(to.get<After>(hero)->state == Running && to.get<After>(hero)->slots[1] == -2);
    Lister merging;
    CHECK_DONE(to.merge(in.seekg(0), {true}, nullptr, merging));
    CHECK(merging.text == "singleton Journal.*1; singleton Gold.*1; " + common);

    Lister nothing;
    CHECK(from.load(in.seekg(0), {}, nothing) && nothing.text.empty());
}

TEST(a_load_removes_the_singletons_that_the_save_lacks) {
    World world;
    const std::string bytes = saved(world);
    CHECK(world.emplaceSingleton<Gold>() && world.emplaceSingleton<Cache>() && load(world, bytes));
    CHECK(world.singleton<Gold>() == nullptr && world.singleton<Cache>() != nullptr);
}
