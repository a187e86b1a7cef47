// A serializer's exception reaches the save that ran it, though several threads save at once.
// test-flags: -pthread
#include <sstream>
#include <thread>
#include <vector>

#include <tessera.hpp>

#include "check.h"

namespace {

struct Refusal {
    int thread;
};

/// What this thread's saves throw. Zero fails the stream instead.
thread_local int ownNumber = 0;

struct Unwritable {
    int number = 0;

    void Serialize(std::ostream& out) const {
        if (ownNumber != 0) {
            throw Refusal{ownNumber};
        }
        out.setstate(std::ios::failbit);
    }
    void Deserialize(std::istream& in) { in >> number; }
};

void fill(tessera::World& world) {
    CHECK(world.registerComponent<Unwritable>("Unwritable") && world.spawn(Unwritable()));
}

/// The number that a save or a checksum throws, or zero if it only fails.
int thrownBy(const tessera::World& world, bool saves) {
    try {
        std::ostringstream out;
        const tessera::Outcome outcome = saves ? world.save(out) : world.checksum().outcome();
        CHECK(outcome.status() == tessera::Status::Callback);
        return 0;
    } catch (const Refusal& refusal) {
        return refusal.thread;
    }
}

void throwUnderC(const tessera::World& world) {
    std::uint64_t value = 0;
    ownNumber = 99;
    CHECK(tsr_world_checksum(world.native(), &value, nullptr) == TSR_ERR_CALLBACK);
}

} // namespace

TEST(each_thread_gets_its_own_exception) {
    tessera::World world;
    fill(world);
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (int number = 0; number < 4; ++number) {
        threads.emplace_back([&world, number] {
            ownNumber = number;
            for (int round = 0; round < 2000; ++round) {
                CHECK(thrownBy(world, round % 2 == 0) == number);
            }
        });
    }
    for (std::thread& thread : threads) {
        thread.join();
    }
}

TEST(the_exceptions_of_c_calls_reach_no_later_save) {
    tessera::World world;
    fill(world);
    // Each thread outlives the next, so that three exceptions are left at once.
    const auto check = [&world] {
        throwUnderC(world);
        for (const int number : {0, 7, 0}) {
            ownNumber = number;
            CHECK(thrownBy(world, true) == number);
        }
        throwUnderC(world);
    };
    check();
    std::thread([&] {
        check();
        std::thread(check).join();
        check();
    }).join();
    check();
}
