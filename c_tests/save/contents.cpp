// Types that list no fields: a merge finds their handles, and the checksum skips what is unused.
// test-variant: optimised -O2
#include <array>
#include <cstdint>
#include <cstring>
#include <new>
#include <optional>
#include <variant>
#include <vector>

#include "saved_values.hpp"

namespace {

/// Merges one `T`, which `fill` pointed at another entity, into a world in which that handle means
/// a stranger. `check` gets the new value, the new handle and the saved one.
template <class T, class Fill, class Check>
void checkMerged(Fill fill, Check check) {
    World prefab;
    World game;
    CHECK(prefab.registerComponent<T>("T") && game.registerComponent<T>("T"));
    const Entity old = prefab.create();
    const Entity owner = prefab.create();
    fill(prefab, owner, old);
    CHECK(prefab.has<T>(owner) && game.create() == old);
    std::istringstream in(saved(prefab));
    Entity made[2];
    CHECK_DONE(game.merge(in, {}, [&](Entity was, Entity now) { made[was == old ? 0 : 1] = now; }));
    CHECK(made[0] != old && check(*game.get<T>(made[1]), made[0], old));
}

#define MERGED(Type, filling, condition)                                                           \
    checkMerged<Type>(                                                                             \
        [](World& world, Entity owner, Entity old) {                                               \
            auto& it = *world.emplace<Type>(owner);                                                \
            filling;                                                                               \
        },                                                                                         \
        [](auto& it, [[maybe_unused]] Entity now, [[maybe_unused]] Entity old) {                   \
            return condition;                                                                      \
        })

template <Layout Chosen>
struct Aimed {
    char mark;
    Entity at;
    std::uint64_t lookalike;
};

struct Link {
    short weight;
    Entity to;
};

struct Vector {
    Vector(float first, float second) : x(first), y(second) {}
    float x, y;
};

struct Fixed {
    Fixed() = default;
    template <class Number>
    constexpr Fixed(Number number) : raw(number * 256) {}
    int raw = 0;
};

class Hidden {
public:
    Entity& inner() { return inner_; }

private:
    int before_ = 1;
    Entity inner_;
    friend TESSERA_FIELDS(Hidden, before_, inner_);
};

int initializersRun = 0;

} // namespace

template <Layout Chosen>
struct tessera::ComponentTraits<Aimed<Chosen>> {
    static constexpr Layout layout = Chosen;
};

template <Layout Chosen>
static void checkLayout() {
    MERGED(Aimed<Chosen>, (it = {'m', old, old.bits()}),
           it.mark == 'm' && it.at == now && it.lookalike == old.bits());
}

TEST(a_handle_is_remapped_in_every_layout_and_a_number_is_not) {
    checkLayout<Layout::Auto>();
    checkLayout<Layout::Indexed>();
    checkLayout<Layout::Pooled>();
    checkLayout<Layout::Packed>();
    MERGED(Entity, it = old, it == now);
    MERGED(Link, it.to = Entity(old.index() + 50, 1), !it.to);
}

TEST(handles_are_found_in_nested_structs_arrays_and_bases) {
    struct Nested : Link {
        unsigned low : 3, high : 9;
        const char* text;
        Link links[2][2];
        std::array<Entity, 3> party;
        union {
            int whole;
            float real;
        };
        Frozen nothing;
        Hidden hidden;
        Entity last;
    };
    MERGED(Nested,
           (it.to = it.links[1][1].to = it.party[2] = it.hidden.inner() = it.last = old,
            it.high = 300),
           it.to == now && it.links[1][1].to == now && !it.links[0][1].to && it.party[2] == now &&
               it.hidden.inner() == now && it.last == now && it.high == 300);
    using Party = std::array<Link, 2>;
    MERGED(Party, it[1].to = old, it[1].to == now);
}

TEST(handles_are_found_among_large_arrays) {
    struct Chunk : Link {
        Entity owner;
        unsigned char voxels[100000];
        Link cells[10][30];
        std::uint64_t lookalikes[2];
        std::optional<Entity> maybe[2];
        Entity last;
    };
    MERGED(Chunk,
           (it.to = it.owner = it.cells[9][29].to = it.last = old, it.maybe[1] = old,
            it.lookalikes[1] = old.bits()),
           it.to == now && it.owner == now && it.cells[9][29].to == now && it.last == now &&
               it.maybe[1] == now && it.lookalikes[1] == old.bits());
}

TEST(handles_are_found_beside_classes_and_no_initializer_runs) {
    struct Shot {
        Vector position;
        Entity by;
        Vector speed;
    };
    checkMerged<Shot>(
        [](World& world, Entity owner, Entity old) {
            world.emplace<Shot>(owner, Shot{{1, 2}, old, {3, 4}});
        },
        [](Shot& it, Entity now, Entity /*old*/) { return it.by == now && it.speed.y == 4; });
    struct Priced {
        Fixed price;
        Entity seller;
    };
    MERGED(Priced, it.seller = old, it.seller == now);
    struct Counted {
        Entity other;
        int number = ++initializersRun;
    };
    MERGED(Counted, it.other = old, it.other == now && initializersRun == 1);
}

TEST(a_handle_is_remapped_while_an_optional_or_a_variant_holds_it) {
    struct Orders {
        std::optional<Entity> set, unset;
        std::variant<std::uint64_t, Link> link, number;
    };
    MERGED(Orders, (it = {old, {}, Link{1, old}, old.bits()}),
           it.set == now && !it.unset && std::get<1>(it.link).to == now &&
               std::get<0>(it.number) == old.bits());
}

TEST(handles_are_found_in_an_aggregate_that_serializes_itself) {
    struct Named {
        std::string name;
        Entity entity;
    };
    struct Letter : Named {
        std::vector<int> stamps;
        Named to;

        void Serialize(std::ostream& out) const { out << entity.bits() << ' ' << to.entity.bits(); }
        void Deserialize(std::istream& in) {
            tsr_entity bits[2] = {};
            in >> bits[0] >> bits[1];
            entity = Entity(bits[0]);
            to.entity = Entity(bits[1]);
        }
    };
    MERGED(Letter, it.entity = it.to.entity = old, it.entity == now && it.to.entity == now);
}

TEST(an_aggregate_that_cannot_be_searched_is_refused_a_merge) {
    struct Awkward {
        char text[1000];
        Vector position;
        Entity owner;
    };
    World world;
    CHECK(world.registerComponent<Awkward>("Awkward") && world.spawn(Awkward{{}, {1, 2}, {}}));
    CHECK_DONE(load(world, saved(world)));
    CHECK_REFUSED(merge(world, saved(world)), Status::Callback, "\"Awkward\" failed to remap");
    CHECK(world.entityCount() == 1);
}

TEST(what_an_optional_or_a_variant_held_before_reaches_no_save_and_no_checksum) {
    struct Gapped {
        char small;
        int large;
    };
    struct Inner {
        std::optional<char> letters[2];
    };
    struct State {
        std::optional<int> number;
        Inner inner;
        std::variant<std::monostate, short, Gapped, std::int64_t> choice;
    };
    World world;
    CHECK(world.registerComponent<State>("State"));
    CHECK(world.registerComponent<std::optional<double>>("Bare"));
    const Entity entity = world.spawn(State{});
    State& state = *world.get<State>(entity);
    std::optional<double>& bare = *world.emplaceSingleton<std::optional<double>>();
    const auto leaveBehind = [&](char junk) {
        state = {junk, {{junk, junk}}, std::int64_t{junk} * 0x0101010101010101};
        bare = junk;
        // A read, so that the compiler keeps the stores above.
        const std::string held = saved(world);
        state.number.reset();
        state.inner.letters[1].reset();
        state.inner.letters[0] = 'k';
        state.choice.emplace<short>(short{7});
        bare.reset();
        CHECK(saved(world) != held);
        return world.checksum();
    };
    const tessera::Checksum sum = leaveBehind(0x11);
#ifdef __clang__
    // It cannot find the padding of a union.
    CHECK_REFUSED(sum.outcome(), Status::NotSavable, "may have padding");
#else
    const std::string bytes = saved(world);
    CHECK(sum.value() == leaveBehind(0x22).value() && saved(world) == bytes);
    Gapped& gapped = state.choice.emplace<Gapped>(Gapped{'g', 5});
    const tessera::Checksum withGap = world.checksum();
    reinterpret_cast<char*>(&gapped)[1] ^= 1;
    CHECK(withGap != sum && world.checksum() == withGap);
    state.choice.emplace<short>(short{7});
#endif
    CHECK_DONE(load(world, saved(world)));
    const State& loaded = *world.get<State>(entity);
    CHECK(!loaded.number && loaded.inner.letters[0] == 'k' && !loaded.inner.letters[1]);
    CHECK(std::get<short>(loaded.choice) == 7);
}
