// Each slice runs in the floating-point mode of the loop's caller, and leaves its thread's alone.
// test-flags: -pthread -frounding-math
#include <cfenv>
#include <cfloat>
#include <cstdint>

#include "threads.hpp"

using tessera::World;

namespace {

#ifndef __GLIBC__
int feenableexcept(int /*traps*/) {
    return -1;
}
int fegetexcept() {
    return 0;
}
#endif

void flushToZero(bool on) {
#if defined(__x86_64__)
    const unsigned bit = 1U << 15;
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~bit) | (on ? bit : 0));
#elif defined(__aarch64__)
    const std::uint64_t bit = 1U << 24;
    std::uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"((control & ~bit) | (on ? bit : 0)));
#else
#error "say how this processor flushes to zero"
#endif
}

template <class Real>
bool roundsUp() {
    const volatile Real one = 1;
    const volatile Real tiny = FLT_MIN;
    const volatile Real sum = one + tiny;
    return sum > one;
}

bool flushes() {
    const volatile float tiny = FLT_MIN;
    const volatile float third = tiny / 3;
    return third == 0;
}

struct Mode {
    bool up;
    bool flush;

    void set() const {
        CHECK(std::fesetround(up ? FE_UPWARD : FE_TONEAREST) == 0);
        flushToZero(flush);
    }

    bool holds() const {
        return roundsUp<float>() == up && roundsUp<long double>() == up && flushes() == flush;
    }

    Mode opposite() const { return {!up, !flush}; }
};

constexpr Mode modes[] = {{true, true}, {false, false}, {false, true}, {true, false}};

} // namespace

TEST(workers_follow_each_change_of_the_callers_mode) {
    World world;
    CHECK(world.setThreadCount(4));
    populate(world);
    for (const Mode& mode : modes) {
        mode.set();
        onThreads(world, 4, [&] { CHECK(mode.holds()); });
    }
}

TEST(an_executors_thread_takes_the_callers_mode_and_gets_its_own_back) {
    World world;
    populate(world);
    for (const Mode& mode : modes) {
        CHECK(world.setExecutor([&](std::size_t count, tessera::Task task) {
            std::thread([&] {
                mode.opposite().set();
                for (std::size_t number = 0; number < count; ++number) {
                    task(number);
                    CHECK(mode.opposite().holds());
                }
            }).join();
        }));
        mode.set();
        onThreads(world, 1, [&] { CHECK(mode.holds()); });
    }
}

TEST(a_mode_that_a_body_sets_ends_with_its_slice) {
    for (const std::size_t threadCount : {1U, 4U}) {
        World world;
        CHECK(world.setThreadCount(threadCount));
        populate(world);
        const Mode mode{false, false};
        std::atomic<std::size_t> slices{0};
        CHECK(world.eachParallel<Counter>([&](Counter&) {
            CHECK(mode.holds());
            mode.opposite().set();
            ++slices;
            return false;
        }));
        CHECK(slices > TSR_MAX_SLICES / 2 && mode.holds());
    }
}

TEST(a_threads_earlier_exception_does_not_spring_the_callers_trap) {
    World world;
    CHECK(world.setThreadCount(2));
    populate(world);
    onThreads(world, 2, [] {
        const volatile long double zero = 0;
        CHECK(1 / zero > 0);
    });
    std::feclearexcept(FE_ALL_EXCEPT);
    // Most ARM processors have no traps, and refuse.
    const int traps = feenableexcept(FE_DIVBYZERO) == 0 ? FE_DIVBYZERO : 0;
    onThreads(world, 2, [&] { CHECK(fegetexcept() == traps && !roundsUp<long double>()); });
    checkVisits(world, 2);
}
