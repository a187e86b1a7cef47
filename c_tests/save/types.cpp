// How types are written and matched, in this version of a game and the next; and reflection.
#include <array>
#include <cstdint>
#include <cstring>
#include <locale>
#include <memory>
#include <stdexcept>
#include <vector>

#include "saved_values.hpp"

namespace game {

enum class Mood : std::uint16_t { Calm, Angry };

struct Point {
    double x, y;
};
TESSERA_FIELDS(Point, x, y);

class Everything {
public:
    bool flags[2]{};
    char code[3]{};
    std::int8_t tiny = 0;
    std::uint64_t huge = 0;
    Mood mood = Mood::Calm;
    float grid[2][2]{};
    std::array<Point, 2> path{};
    std::array<std::string, 2> words;
    int unsaved = 5;

    int& secret() { return secret_; }

private:
    int secret_ = 0;

    friend TESSERA_FIELDS(Everything, flags, code, tiny, huge, mood, grid, path, words, secret_);
};

struct Foreign {
    int value;
};

} // namespace game

namespace tessera {
TESSERA_FIELDS(game::Foreign, value);
}

namespace {

struct Before {
    int health;
    std::string motto;
    float speed;
    short slots[3];
    short keys[1];
    std::string name;
};
TESSERA_FIELDS(Before, health, motto, speed, slots, keys, name);

struct After {
    std::string name;
    short keys[2] = {-1, -1};
    short slots[2] = {};
    int mana = 50;
    int health = 0;
};
TESSERA_FIELDS(After, name, keys, slots, mana, health);

struct Retyped {
    float health;
};
TESSERA_FIELDS(Retyped, health);

struct Diary {
    std::string text;

    void Deserialize(std::istream& in) { std::getline(in, text); }
};
TESSERA_FIELDS(Diary, text);

int bytesToRead = 4;

struct Careless {
    void Serialize(std::ostream& out) { out.write("abcd", 4); }
    void Deserialize(std::istream& in) {
        char bytes[8];
        if (bytesToRead < 0) {
            throw std::runtime_error("thrown");
        }
        in.read(bytes, bytesToRead);
    }
    Owner<Layout::Auto> owned{1};
};

/// Saves `value` under a name, for a world that has `To` under that name.
template <class To, class From>
tessera::Outcome carry(World& to, From value) {
    World from;
    CHECK(from.registerComponent<From>("Hero") && to.registerComponent<To>("Hero"));
    CHECK(from.spawn(std::move(value)));
    return load(to, saved(from));
}

const Entity first(0, 1);

template <class T, class... Args>
void checkNotSavable(const char* name, const char* words, Args... args) {
    World world;
    CHECK(world.registerComponent<T>(name));
    std::ostringstream out;
    CHECK_DONE(world.save(out));
    CHECK(world.emplace<T>(world.create(), args...));
    out.str("");
    CHECK_REFUSED(world.save(out), Status::NotSavable, words);
    CHECK(out.str().empty());
}

struct Padded {
    char letter;
    double number;
};

struct Numbered {
    explicit Numbered(int given) : number(given) {}
    int number;
};
TESSERA_FIELDS(Numbered, number);

struct RawLamp {
    int cached;
    unsigned char lit, spare[3];
    int number;
};
struct Lamp {
    int cached = 5;
    bool lit = false;
    int number = 0;
};
TESSERA_FIELDS(Lamp, number, lit);

struct Worded {
    explicit Worded(const char* given) : word(given) {}
    std::string word;
};
TESSERA_FIELDS(Worded, word);

} // namespace

TEST(a_type_has_a_name_and_a_hash_at_compile_time) {
    static_assert(tessera::typeName<game::Point>() == "game::Point");
    static_assert(tessera::typeHash<game::Point>() != tessera::typeHash<game::Foreign>());
    // FNV-1a of "int".
    static_assert(tessera::typeHash<int>() == 0x95E97E5EU);
    CHECK_STR_EQ(tessera::typeName<Position>().data(), "Position");
}

TEST(a_world_lists_its_types_with_their_layouts_and_fields) {
    World world = worldOfSavedTypes();
    std::string listed;
    for (const tessera::TypeId id : world.typeIds()) {
        const char* name = world.typeInfo(id).name;
        listed += std::string(name != nullptr ? name : "") + ' ';
    }
    CHECK_STR_EQ(listed.c_str(), "Position Unit Journal Frozen Depth ");
    const tsr_type_info depth = world.typeInfo(world.typeId<Depth>());
    CHECK(depth.size == 4 && depth.alignment == 4 && depth.layout == TSR_LAYOUT_PACKED);

    const std::vector<tsr_field> fields = world.typeFields(world.typeId<Unit>());
    CHECK(fields.size() == 4 && fields[0].kind == TSR_FIELD_STRING);
    CHECK(fields[3].kind == TSR_FIELD_ENTITY && fields[3].offset == offsetof(Unit, target));
    CHECK(world.typeFields(world.typeId<Position>()).empty() && world.typeFields(999).empty());
    CHECK(world.typeFields(*world.useComponent<game::Foreign>()).size() == 1);

    listed.clear();
    for (const tsr_field& field : world.typeFields(*world.useComponent<game::Everything>())) {
        listed += std::string(field.name) + '*' + std::to_string(field.count) + ' ';
    }
    CHECK_STR_EQ(listed.c_str(), "flags*2 code*3 tiny*1 huge*1 mood*1 grid*4 path.x*1 path.y*1 "
                                 "path[1].x*1 path[1].y*1 words*2 secret_*1 ");
}

TEST(every_kind_of_field_comes_back) {
    game::Everything given;
    given.flags[1] = true;
    given.code[2] = '\xE9';
    given.tiny = -3;
    given.huge = ~0ULL;
    given.mood = game::Mood::Angry;
    given.grid[1][1] = 2.5F;
    given.path[1].y = -1e300;
    given.words = {std::string("a\0b", 3), std::string(200000, 'w')};
    given.unsaved = 6;
    given.secret() = 42;
    World world;
    CHECK_DONE(carry<game::Everything>(world, given));
    game::Everything& got = *world.get<game::Everything>(first);
    CHECK(!got.flags[0] && got.flags[1] && got.code[2] == '\xE9' && got.tiny == -3);
    CHECK(got.huge == ~0ULL && got.mood == game::Mood::Angry && got.grid[1][1] == 2.5F);
    CHECK(got.path[1].y == -1e300 && got.words == given.words && got.secret() == 42);
    CHECK(got.unsaved == 5);
}

TEST(fields_can_be_added_removed_reordered_and_resized) {
    World world;
    CHECK_DONE(carry<After>(world, Before{7, "onward", 2, {1, 2, 3}, {4}, "Ada"}));
    const After& hero = *world.get<After>(first);
    CHECK(hero.health == 7 && hero.name == "Ada" && hero.mana == 50);
    CHECK(hero.slots[0] == 1 && hero.slots[1] == 2 && hero.keys[0] == 4 && hero.keys[1] == -1);
}

TEST(a_tag_can_gain_fields_and_lose_them) {
    World grown;
    CHECK_DONE(carry<After>(grown, Frozen{}));
    CHECK(grown.get<After>(first)->mana == 50);
    World emptied;
    CHECK_DONE(carry<Frozen>(emptied, After{}));
    CHECK(emptied.has<Frozen>(first));
}

TEST(a_type_saved_as_bytes_can_gain_a_description) {
    World world;
    CHECK_DONE(carry<Numbered>(world, 17));
    CHECK(world.get<Numbered>(first)->number == 17);
}

TEST(saved_bytes_reach_only_the_fields_that_a_type_describes) {
    World world;
    CHECK_DONE(carry<Lamp>(world, RawLamp{99, 1, {}, 17}));
    const Lamp loaded = *world.get<Lamp>(first);
    CHECK(loaded.cached == 5 && loaded.lit && loaded.number == 17);
    CHECK_REFUSED(carry<Lamp>(world, RawLamp{99, 2, {}, 17}), Status::Corrupt, "neither 0 nor 1");
}

TEST(a_type_can_change_its_layout_or_become_transient) {
    World packed;
    World pooled;
    CHECK(packed.registerComponent<Plain<Layout::Packed>>("Number"));
    CHECK(pooled.registerComponent<Plain<Layout::Pooled>>("Number"));
    for (long long at = 0; at < 600; ++at) {
        packed.spawn(Plain<Layout::Packed>{at});
    }
    CHECK(packed.sort<Plain<Layout::Packed>>([](auto a, auto b) { return a.number > b.number; }));
    CHECK(load(pooled, saved(packed)));
    long long matches = 0;
    pooled.each<Plain<Layout::Pooled>>([&](Entity entity, const auto& value) {
        matches += value.number == packed.get<Plain<Layout::Packed>>(entity)->number ? 1 : 0;
    });
    CHECK(load(packed, saved(pooled)));
    packed.eachInOrder<Plain<Layout::Packed>>([&](Entity entity, const auto& value) {
        matches += value.number == pooled.get<Plain<Layout::Pooled>>(entity)->number ? 1 : 0;
    });
    CHECK(matches == 1200);

    World forgetful;
    CHECK_DONE(carry<Cache>(forgetful, Unit{}));
    CHECK(forgetful.isValid(first) && !forgetful.has<Cache>(first));
}

TEST(a_type_that_keeps_deserialize_reads_old_saves_and_writes_fields) {
    World world;
    CHECK_DONE(carry<Diary>(world, Journal{"old"}));
    CHECK(world.get<Diary>(first)->text == "3 old");
    CHECK(load(world, saved(world)) && world.get<Diary>(first)->text == "3 old");
}

TEST(a_type_that_no_longer_fits_is_refused_by_name) {
    World worlds[6];
    CHECK_REFUSED(carry<Padded>(worlds[0], Position{}), Status::Mismatch,
                  "\"Hero\" was saved as 8 bytes, and has 16 now");
    CHECK_REFUSED(carry<Retyped>(worlds[1], After{{}, {}, {}, 0, 16777217}), Status::Mismatch,
                  "\"Hero\" had field \"health\" saved as int32, which is float now");
    CHECK_REFUSED(carry<Unit>(worlds[2], Journal{}), Status::Mismatch, "no deserializer");
    CHECK_REFUSED(carry<Position>(worlds[3], Unit{}), Status::Mismatch, "describes none");
    CHECK_REFUSED(carry<Journal>(worlds[4], std::array<char, sizeof(Journal)>{}), Status::Mismatch,
                  "not trivially copyable");
    CHECK_REFUSED(carry<Worded>(worlds[5], Unit{}), Status::Mismatch, "no default constructor");
}

TEST(an_unknown_type_is_an_error_or_is_skipped) {
    World from = worldOfSavedTypes();
    const Entity entity =
        from.spawn(Position{1, 2}, Unit{"u", 1, true, {}}, Journal{"j"}, Depth{1});
    CHECK(from.emplaceSingleton<Unit>() && from.emplace<Frozen>(entity));
    World to;
    CHECK(to.registerComponent<Position>("Position"));
    CHECK_REFUSED(load(to, saved(from)), Status::UnknownType, "\"Unit\"");
    CHECK(to.entityCount() == 0);
    CHECK_DONE(load(to, saved(from), {true}));
    CHECK(to.get<Position>(entity)->y == 2 && to.componentTypeIds(entity).size() == 1);
}

TEST(a_type_that_could_not_come_back_is_refused_before_a_byte_is_written) {
    struct OneWay {
        void Serialize(std::ostream& /*out*/) const {}
    };
    checkNotSavable<Position>(nullptr, "\"Position\" is not transient, but has no registered name");
    checkNotSavable<std::unique_ptr<int>>("Pointer", "\"Pointer\" is not transient, but is not");
    checkNotSavable<Worded>("Worded", "no default constructor", "word");
    checkNotSavable<OneWay>("OneWay", "no deserializer");
}

TEST(deserialize_must_read_exactly_what_was_written) {
    {
        World world;
        CHECK_DONE(carry<Careless>(world, Careless{}));
        const std::string bytes = saved(world);
        bytesToRead = 3;
        CHECK_REFUSED(load(world, bytes), Status::Mismatch, "\"Hero\" read 3 of the 4 bytes");
        bytesToRead = 5;
        CHECK_REFUSED(load(world, bytes), Status::Mismatch, "\"Hero\" read more than the 4 bytes");
        bytesToRead = -1;
        CHECK_THROWS(std::runtime_error, load(world, bytes));
        CHECK(liveOwners == 1 && world.has<Careless>(first));
    }
    CHECK(liveOwners == 0);
}

TEST(a_constructor_that_throws_half_way_leaks_nothing) {
    static int left = 1000;
    struct Fussy {
        Fussy() {
            if (left-- == 0) {
                throw std::runtime_error("no more");
            }
        }
        void Serialize(std::ostream& /*out*/) const {}
        void Deserialize(std::istream& /*in*/) {}
        Owner<Layout::Auto> owned{1};
    };
    World world;
    CHECK(world.registerComponent<Fussy>("Fussy") && world.emplaceSingleton<Fussy>());
    for (int at = 0; at < 300; ++at) {
        world.emplace<Fussy>(world.create());
    }
    for (const int built : {0, 1, 280}) {
        left = built;
        CHECK_THROWS(std::runtime_error, load(world, saved(world)));
        CHECK(liveOwners == 301);
    }
}

TEST(a_serializer_may_read_the_world_and_throw_but_not_change_it) {
    static World world;
    struct Meddler {
        void Serialize(std::ostream& /*out*/) const {
            CHECK(world.isValid(first) && !world.destroy(first) && !world.create());
            throw std::runtime_error("thrown");
        }
        void Deserialize(std::istream& /*in*/) {}
    };
    CHECK(world.registerComponent<Meddler>("Meddler") && world.spawn(Meddler{}));
    CHECK_THROWS(std::runtime_error, saved(world));
    CHECK(world.destroy(first));
}

TEST(the_programs_locale_does_not_reach_a_serializer) {
    struct Grouping : std::numpunct<char> {
        std::string do_grouping() const override { return "\3"; }
    };
    World world = worldOfSavedTypes();
    world.spawn(Journal{std::string(1234, 'x')});
    const std::string bytes = saved(world);
    std::locale::global(std::locale(std::locale::classic(), new Grouping));
    CHECK(saved(world) == bytes);
}

TEST(padding_reaches_neither_a_save_nor_the_checksum) {
    World world;
    CHECK(world.registerComponent<Padded>("Padded"));
    Padded& value = *world.emplace<Padded>(world.create(), 'a', 1.5);
    const auto fillPadding = [&](int byte) {
        std::memset(reinterpret_cast<char*>(&value) + 1, byte, offsetof(Padded, number) - 1);
    };
    fillPadding(0x11);
    const std::string bytes = saved(world);
    const tessera::Checksum sum = world.checksum();
    fillPadding(0x22);
    CHECK(saved(world) == bytes && world.checksum() == sum);
    value.letter = 'b';
    CHECK(world.checksum() != sum);
    CHECK(load(world, bytes) && world.checksum() == sum && world.get<Padded>(first)->number == 1.5);
}

TEST(bit_fields_come_back_whether_or_not_their_padding_is_known) {
    struct Bits {
        unsigned low : 3;
        unsigned char high : 2;
        float number;
    };
    World world;
    CHECK_DONE(carry<Bits>(world, Bits{5, 2, 1.5F}));
    const Bits& got = *world.get<Bits>(first);
    CHECK(got.low == 5 && got.high == 2 && got.number == 1.5F);
}

TEST(the_checksum_notices_each_part_of_the_state) {
    World world = worldOfSavedTypes();
    const Entity a = world.spawn(Position{1, 2}, Depth{2}, Unit{});
    const Entity b = world.spawn(Depth{1}, Journal{});
    std::vector<std::uint64_t> seen{world.checksum().value()};
    const auto isNew = [&] {
        const std::uint64_t sum = world.checksum().value();
        for (const std::uint64_t earlier : seen) {
            CHECK(sum != earlier);
        }
        seen.push_back(sum);
        return true;
    };
    CHECK((world.get<Position>(a)->y = 3) == 3 && isNew());
    CHECK(!world.get<Unit>(a)->name.assign("n").empty() && isNew());
    CHECK(!world.get<Journal>(b)->text.assign("t").empty() && isNew());
    CHECK(world.disable<Position>(a) && isNew());
    CHECK(world.emplace<Frozen>(a) && isNew());
    CHECK(world.setParent(b, a) && isNew());
    CHECK(world.destroy(world.create()) && isNew());
    CHECK(world.sort<Depth>([](Depth x, Depth y) { return x.value < y.value; }) && isNew());
    CHECK(world.emplaceSingleton<Frozen>() && isNew());
    CHECK(world.emplace<Cache>(a) && world.checksum().value() == seen.back());

    CHECK(world.emplace<std::string>(a));
    CHECK_REFUSED(world.checksum().outcome(), Status::NotSavable, "string");
    CHECK_THROWS(tessera::Error, world.checksum().value());
}
