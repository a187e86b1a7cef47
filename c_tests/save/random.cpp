// Random worlds go through a save or a snapshot, and then behave as the original does.
#include <cstdint>
#include <random>
#include <vector>

#include "saved_values.hpp"

namespace {

template <Layout L>
struct Worded {
    std::string text;
};
TESSERA_FIELDS(Worded<Layout::Indexed>, text);
TESSERA_FIELDS(Worded<Layout::Packed>, text);

using Indexed = Worded<Layout::Indexed>;
using Packed = Worded<Layout::Packed>;
using Pooled = Plain<Layout::Pooled>;
using Automatic = Plain<Layout::Auto>;

/// So many that blocks become crowded.
constexpr int rareTypes = 20;

/// Random calls, and a log of all that they and a look at the whole world give back.
class Player {
public:
    World world;

    Player(bool backwards, std::uint32_t firstGeneration)
        : world(tessera::WorldOptions{0, {}, firstGeneration}) {
        for (int step = 0; step < rareTypes + 1; ++step) {
            const int at = backwards ? rareTypes - step : step;
            if (at == rareTypes) {
                CHECK(world.registerComponent<Indexed>("Indexed"));
                CHECK(world.registerComponent<Packed>("Packed"));
                CHECK(world.registerComponent<Pooled>("Pooled"));
                CHECK(world.registerComponent<Automatic>("Automatic"));
                CHECK(world.registerComponent<Frozen>("Frozen") && world.useComponent<Cache>());
            } else {
                registerRare(at);
            }
        }
    }

    std::string play(unsigned seed, int steps) {
        random_.seed(seed);
        log_.clear();
        // Phases of growth and of decline leave blocks full, thin, empty and adopted.
        for (int step = 0; step < steps; ++step) {
            const bool grows = (static_cast<unsigned>(step) / 700 + seed) % 3 != 0;
            below(10) < (grows ? 6U : 1U) ? spawn() : change(grows);
        }
        return log_ + look();
    }

    std::string look() {
        std::string seen;
        const auto entityText = [&](Entity e) {
            return ' ' + std::to_string(e.bits()) + '<' + std::to_string(world.parent(e).bits()) +
                   '>' + std::to_string(world.nextSibling(e).bits());
        };
        world.each<>([&](Entity e) {
            seen += entityText(e) + (world.has<Frozen>(e) ? "f" : "");
            if (const Indexed* value = world.get<Indexed>(e)) {
                seen += value->text + (world.isEnabled<Indexed>(e) ? "" : "!");
            }
            for (const tessera::TypeId type : rare_) {
                const void* value = world.raw(e, type);
                seen += value != nullptr ? *static_cast<const char*>(value) : '.';
            }
        });
        world.eachInOrder<Packed>([&](Entity e, Packed& it) { seen += entityText(e) + it.text; });
        world.each<Pooled>([&](Pooled& it) { seen += ',' + std::to_string(it.number); });
        world.each<Automatic>([&](Automatic& it) { seen += ';' + std::to_string(it.number); });
        return seen + (world.singleton<Packed>() ? world.singleton<Packed>()->text : "none");
    }

private:
    unsigned below(unsigned limit) { return static_cast<unsigned>(random_() % limit); }
    std::string text() { return std::string(below(30), 'x') + std::to_string(random_() % 1000); }

    void registerRare(int at) {
        const std::string name = "rare " + std::to_string(at);
        tsr_type_desc desc{};
        desc.struct_size = sizeof desc;
        desc.size = desc.alignment = 1;
        desc.name = name.c_str();
        tsr_save_desc saving{};
        saving.struct_size = sizeof saving;
        saving.flags = TSR_SAVE_NO_PADDING;
        CHECK(tsr_world_register_type(world.native(), &desc, &rare_[at], nullptr) == TSR_OK);
        CHECK(tsr_world_describe_saves(world.native(), rare_[at], &saving, nullptr) == TSR_OK);
    }

    void spawn() {
        const long long number = below(1000);
        const unsigned kind = below(40);
        const Entity made = kind < 20   ? world.spawn(Automatic{number})
                            : kind < 30 ? world.spawn(Automatic{number}, Packed{text()})
                            : kind < 34 ? world.spawn(Pooled{number}, Cache{})
                            : kind < 35 ? world.spawn(Frozen{}, Indexed{text()})
                                        : world.create();
        log_ += ' ' + std::to_string(made.bits());
    }

    /// A living entity at or after a random index, or null.
    Entity pick() {
        const unsigned start = below(6) * 256 + below(256);
        for (unsigned step = 0; step < 100; ++step) {
            if (const Entity found = world.handle(start + step)) {
                return found;
            }
        }
        return {};
    }

    void change(bool grows) {
        const Entity e = pick();
        const char letter = static_cast<char>('a' + below(26));
        switch (below(grows ? 12 : 40)) {
        case 0:
            return note(world.emplace<Indexed>(e, text()) || world.remove<Indexed>(e));
        case 1:
            return note(world.emplace<Packed>(e, text()) || world.remove<Packed>(e));
        case 2:
            return note(world.emplace<Pooled>(e, letter) || world.remove<Pooled>(e));
        case 3:
            return note(world.emplace<Automatic>(e, letter) || world.remove<Automatic>(e));
        case 4:
            note(world.disable<Indexed>(e));
            return note(world.enable<Packed>(e, letter % 2 == 0));
        case 5:
            return note(world.setParent(e, pick()));
        case 6:
        case 7:
        case 8:
            return note(tsr_world_add(world.native(), e.bits(), rare_[below(rareTypes)], &letter,
                                      nullptr) == TSR_OK);
        case 9:
            return note(world.emplaceSingleton<Packed>(text()) || world.removeSingleton<Packed>());
        case 10:
            return note(letter == 'a' ? world.shrink()
                                      : letter == 'b' && world.sort<Packed>([](auto& a, auto& b) {
                                            return a.text < b.text;
                                        }));
        default:
            return note(world.destroy(e));
        }
    }

    void note(bool happened) { log_ += happened ? '1' : '0'; }

    std::mt19937 random_;
    std::string log_;
    tessera::TypeId rare_[rareTypes]{};
};

/// Every third world runs out of generations.
std::uint32_t firstGenerationFor(unsigned seed) {
    return seed % 3 == 0 ? UINT32_MAX - 1 : 1;
}

} // namespace

TEST(a_loaded_world_is_the_saved_one_and_has_the_same_future) {
    for (unsigned seed = 0; seed < 24; ++seed) {
        Player original(false, firstGenerationFor(seed));
        original.play(seed, static_cast<int>(seed) * 170);
        Player copy(true, 1);
        copy.play(seed + 1000, 300);
        const std::string bytes = saved(original.world);
        CHECK_DONE(load(copy.world, bytes));
        CHECK(copy.look() == original.look() && saved(copy.world) == bytes);
        CHECK(copy.world.checksum() == original.world.checksum());
        CHECK(copy.play(seed + 1, 1500) == original.play(seed + 1, 1500));
        CHECK(copy.world.checksum() == original.world.checksum());
    }
}

TEST(replaying_after_a_restore_gives_the_same_handles_order_and_checksum) {
    for (unsigned seed = 0; seed < 6; ++seed) {
        Player player(false, firstGenerationFor(seed));
        tessera::Snapshot snapshot;
        for (unsigned round = 0; round < 4; ++round) {
            const std::string before = player.look();
            CHECK_DONE(player.world.snapshot(snapshot));
            const std::string future = player.play(seed + round, 1000);
            const tessera::Checksum sum = player.world.checksum();
            CHECK(player.world.restore(snapshot) && player.look() == before);
            CHECK(player.world.checksum() != sum);
            CHECK(player.play(seed + round, 1000) == future && player.world.checksum() == sum);
        }
    }
}

TEST(a_merged_world_has_the_entities_of_both) {
    for (unsigned seed = 0; seed < 8; ++seed) {
        Player scene(false, 1);
        scene.play(seed, 1500);
        Player host(true, 1);
        host.play(seed + 1, 1000);
        World& world = host.world;
        const std::size_t total = world.entityCount() + scene.world.entityCount();
        std::vector<Entity> made(4096);
        std::istringstream in(saved(scene.world));
        CHECK_DONE(world.merge(in, {}, [&](Entity was, Entity is) { made.at(was.index()) = is; }));
        CHECK(world.entityCount() == total);
        const auto mapped = [&](Entity was) { return was ? made[was.index()] : Entity(); };
        scene.world.each<>([&](Entity was) {
            const Entity is = mapped(was);
            const std::size_t transient = scene.world.has<Cache>(was) ? 1 : 0;
            CHECK(world.componentTypeIds(is).size() + transient ==
                  scene.world.componentTypeIds(was).size());
            CHECK(world.parent(is) == mapped(scene.world.parent(was)));
            CHECK(world.nextSibling(is) == mapped(scene.world.nextSibling(was)));
            CHECK(world.isEnabled<Packed>(is) == scene.world.isEnabled<Packed>(was));
            const Packed* packed = scene.world.get<Packed>(was);
            CHECK(packed == nullptr || packed->text == world.get<Packed>(is)->text);
        });
        CHECK(world.clear() && world.count<Packed>() == 0);
    }
}
