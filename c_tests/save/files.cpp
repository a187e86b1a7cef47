// The file itself: the committed sample, damage of every kind, failing streams and limits.
#include <algorithm>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <vector>

#include "saved_values.hpp"

namespace {

const tessera::RegisterDynamicSystem<Position> drift({"drift", 0, 1.0F},
                                                     [](float dt, Position& p) { p.x += dt; });

std::string sample() {
    const std::string here = __FILE__;
    std::ifstream in(here.substr(0, here.rfind('/')) + "/version-1.tsr", std::ios::binary);
    CHECK(in.is_open());
    return {std::istreambuf_iterator<char>(in), {}};
}

/// What version-1.tsr was saved from.
World sampleWorld() {
    World world = worldOfSavedTypes();
    const Entity camp = world.spawn(Position{1, 2});
    const Entity gone = world.create();
    const Entity scout = world.spawn(Position{3, 4}, Unit{"scout", 70, true, camp}, Depth{9});
    const Entity tent = world.spawn(Journal{"day 1\r\n"}, Frozen{}, Depth{4});
    CHECK(world.destroy(gone) && world.disable<Position>(scout));
    CHECK(world.setParent(tent, camp) && world.setParent(scout, camp));
    CHECK(world.sort<Depth>([](const Depth& a, const Depth& b) { return a.value < b.value; }));
    CHECK(world.emplaceSingleton<Journal>("the whole camp"));
    CHECK(world.addSystem("drift") && world.update(0.75F));
    return world;
}

/// A world in use, which refused loads must leave as it is.
struct Bystander {
    World world = worldOfSavedTypes();
    Entity entity = world.spawn(Position{7, 8}, Unit{"bystander", 1, false, {}});
    const Position* address = world.get<Position>(entity);
    tessera::Reference<Unit> reference = world.reference<Unit>(entity);
    std::string before = saved(world);

    void checkIntact() const {
        CHECK(world.get<Position>(entity) == address && reference->name == "bystander");
        CHECK(saved(world) == before);
    }
};

/// Takes or gives so many bytes, and then fails as a device would.
class Breaking : public std::streambuf {
public:
    explicit Breaking(std::string bytes) : bytes_(std::move(bytes)) {
        setg(bytes_.data(), bytes_.data(), bytes_.data() + bytes_.size());
        setp(bytes_.data(), bytes_.data() + bytes_.size());
    }

private:
    int_type underflow() override { throw std::runtime_error("the disk is gone"); }
    int sync() override { return -1; }

    std::string bytes_;
};

World crowd(int size) {
    World world = worldOfSavedTypes();
    for (int at = 0; at < size; ++at) {
        world.spawn(Position{static_cast<float>(at), 0});
    }
    return world;
}

} // namespace

TEST(the_version_1_sample_loads) {
    World world = worldOfSavedTypes();
    CHECK_DONE(load(world, sample()));
    const Entity camp(0, 1);
    const Entity scout(2, 1);
    const Entity tent(3, 1);
    CHECK(world.entityCount() == 3 && !world.isValid(Entity(1, 1)));
    CHECK(world.get<Position>(camp)->y == 2 && world.get<Position>(scout)->x == 3);
    CHECK(world.isEnabled<Position>(camp) && !world.isEnabled<Position>(scout));
    const Unit& unit = *world.get<Unit>(scout);
    CHECK(unit.name == "scout" && unit.health == 70 && unit.flying && unit.target == camp);
    CHECK(world.get<Journal>(tent)->text == "day 1\r\n" && world.has<Frozen>(tent));
    CHECK(world.singleton<Journal>()->text == "the whole camp");
    CHECK(world.children(camp) == std::vector<Entity>({tent, scout}));
    std::vector<int> depths;
    world.eachInOrder<Depth>([&](const Depth& depth) { depths.push_back(depth.value); });
    CHECK(depths == std::vector<int>({4, 9}));
    CHECK(world.create() == Entity(1, 2));
    // Three quarters of the system's interval had gone by.
    CHECK(world.update(0.25F) && world.get<Position>(camp)->x == 2);
}

TEST(version_1_is_written_byte_for_byte_as_in_the_sample) {
    CHECK(saved(sampleWorld()) == sample());
}

TEST(every_truncation_is_refused) {
    Bystander bystander;
    const std::string whole = sample();
    CHECK_REFUSED(load(bystander.world, ""), Status::Corrupt, "empty");
    for (std::size_t size = 1; size < whole.size(); ++size) {
        const std::string words = "truncated: it ends after " + std::to_string(size) + " bytes";
        CHECK_REFUSED(load(bystander.world, whole.substr(0, size)), Status::Corrupt, words.c_str());
        bystander.checkIntact();
    }
}

TEST(every_change_of_one_byte_is_refused) {
    Bystander bystander;
    const std::string whole = sample();
    for (std::size_t at = 0; at < whole.size(); ++at) {
        std::string changed = whole;
        for (int flip = 1; flip < 256; ++flip) {
            changed[at] = static_cast<char>(whole[at] ^ flip);
            CHECK(tsr_world_load_memory(bystander.world.native(), changed.data(), changed.size(),
                                        nullptr, nullptr) == TSR_ERR_CORRUPT);
        }
        bystander.checkIntact();
    }
}

TEST(a_flipped_bit_is_placed_within_its_frame) {
    Bystander bystander;
    std::string bytes = saved(crowd(20000));
    bytes[100000] = static_cast<char>(bytes[100000] ^ 4);
    CHECK_REFUSED(load(bystander.world, bytes), Status::Corrupt,
                  "bytes 65564 to 131111 fail their checksum");
    bystander.checkIntact();
}

TEST(frames_that_change_places_are_refused) {
    std::string bytes = saved(crowd(30000));
    const std::ptrdiff_t frame = 4 + 65536 + 8;
    const auto second = bytes.begin() + 16 + frame;
    std::swap_ranges(second, second + frame, second + frame);
    World world = worldOfSavedTypes();
    CHECK_REFUSED(load(world, bytes), Status::Corrupt, "fail their checksum");
}

TEST(each_kind_of_wrong_file_has_its_own_words) {
    Bystander bystander;
    World& world = bystander.world;
    CHECK_REFUSED(load(world, "{\"entities\": []} and more"), Status::Corrupt,
                  "not a Tessera save");
    CHECK_REFUSED(load(world, "no"), Status::Corrupt, "not a Tessera save");

    std::string widened;
    std::string narrowed;
    for (const char letter : sample()) {
        widened += letter == '\n' ? std::string("\r\n") : std::string(1, letter);
        if (letter == '\n' && !narrowed.empty() && narrowed.back() == '\r') {
            narrowed.pop_back();
        }
        narrowed += letter;
    }
    CHECK_REFUSED(load(world, widened), Status::Corrupt, "binary mode");
    CHECK_REFUSED(load(world, narrowed), Status::Corrupt, "binary mode");
    // A text stream on Windows also stops at the byte 0x1A.
    CHECK_REFUSED(load(world, narrowed.substr(0, 5)), Status::Corrupt, "binary mode");

    std::string newer = sample();
    newer[8] = 3;
    newer[12] = static_cast<char>(~3);
    CHECK_REFUSED(load(world, newer), Status::NewerVersion, "format 3");
    bystander.checkIntact();
}

TEST(a_failed_read_is_reported) {
    Bystander bystander;
    Breaking device(sample().substr(0, 100));
    std::istream in(&device);
    CHECK_REFUSED(bystander.world.load(in), Status::Io, "reading failed after 20 bytes");
    std::ifstream missing("no such file");
    CHECK_REFUSED(bystander.world.load(missing), Status::Io, "reading failed after 0 bytes");

    Breaking other(sample().substr(0, 100));
    std::istream throwing(&other);
    throwing.exceptions(std::ios::badbit);
    CHECK_THROWS(std::runtime_error, bystander.world.load(throwing));
    bystander.checkIntact();
}

TEST(a_failed_write_or_flush_is_reported) {
    const World world = sampleWorld();
    Breaking full(std::string(100, ' '));
    std::ostream out(&full);
    CHECK_REFUSED(world.save(out), Status::Io, "writing failed after 16 bytes");
    Breaking roomy(std::string(10000, ' '));
    std::ostream unflushable(&roomy);
    CHECK(world.save(unflushable).status() == Status::Io);
}

TEST(a_load_reads_no_further_than_its_save) {
    std::istringstream in(sample() + saved(crowd(10000)) + "after");
    World world = worldOfSavedTypes();
    CHECK(world.load(in) && world.entityCount() == 3);
    CHECK(world.load(in) && world.entityCount() == 10000);
    std::string rest;
    CHECK(in >> rest && rest == "after");
}

TEST(the_loader_keeps_to_its_memory_limit) {
    const std::string bytes = saved(crowd(50000));
    struct Meter : HostMemory {
        tsr_memory inner = callbacks();
        std::size_t peak = 0;
    } meter;
    tessera::WorldOptions options;
    options.memory = meter.inner;
    options.memory.allocate = [](std::size_t size, std::size_t alignment, void* user) {
        auto& host = static_cast<Meter&>(*static_cast<HostMemory*>(user));
        void* memory = host.inner.allocate(size, alignment, user);
        host.peak = std::max(host.peak, host.liveBytes);
        return memory;
    };
    World world(options);
    registerSavedTypes(world);
    const std::size_t before = meter.liveBytes;
    const std::size_t frame = 66000;
    for (const std::size_t limit : {0U, 1000U, 100000U, 400000U}) {
        CHECK_REFUSED(load(world, bytes, {false, limit}), Status::Limit, "more than the limit of");
        CHECK(meter.peak <= before + limit + frame && meter.liveBytes == before);
    }
    CHECK_DONE(load(world, bytes, {false, 1000000}));
    // The limit was the load's, and is not the world's.
    for (int at = 0; at < 200000; ++at) {
        CHECK(world.spawn(Position{}));
    }
}

TEST(strings_count_against_the_limit) {
    World world = worldOfSavedTypes();
    for (int at = 0; at < 100; ++at) {
        world.spawn(Unit{std::string(10000, 'x'), 1, false, {}});
    }
    CHECK(load(world, saved(world), {false, 500000}).status() == Status::Limit);
    CHECK_DONE(load(world, saved(world), {false, 1500000}));
}

TEST(running_out_of_memory_at_any_point_changes_nothing) {
    const std::string bytes = sample();
    for (const bool merges : {false, true}) {
        bool loaded = false;
        for (long allowance = 0; !loaded; ++allowance) {
            HostMemory host;
            {
                World world(host.options());
                registerSavedTypes(world);
                CHECK(world.addSystem("drift"));
                const Entity old = world.spawn(Unit{"old", 1, false, {}}, Depth{1});
                const std::string before = saved(world);
                host.allowance = allowance;
                const tessera::Outcome outcome = merges ? merge(world, bytes) : load(world, bytes);
                host.allowance = -1;
                loaded = outcome;
                if (!loaded) {
                    CHECK(outcome.status() == Status::OutOfMemory);
                    CHECK(world.entityCount() == 1 && world.get<Unit>(old)->name == "old");
                    CHECK(merges || saved(world) == before);
                    CHECK_DONE(load(world, saved(world)));
                }
            }
            CHECK(host.liveBytes == 0);
        }
    }
}

TEST(an_outcome_becomes_an_exception_with_one_call) {
    World world;
    CHECK_THROWS(tessera::Error, load(world, "nonsense").throwIfFailed());
}
