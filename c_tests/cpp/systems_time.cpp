// The scheduler's time: intervals, fixed steps, ranges of orders, and replays.
#include <cmath>
#include <limits>

#include "changes.hpp"

namespace {

std::string trace;

auto noting(const char* text) {
    return [text] { trace += text; };
}

} // namespace

TEST(an_interval_runs_once_in_a_long_frame_and_loses_no_time) {
    World world;
    std::vector<float> given;
    world.addSystem({"slow", 0, 1.F}, [&](float dt) { given.push_back(dt); });
    for (const float dt : {0.75F, 0.75F, 0.5F, 10.25F, 0.5F, 0.25F}) {
        CHECK(world.update(dt));
    }
    CHECK(given == (std::vector<float>{1.5F, 0.5F, 10.25F, 0.75F}));
}

TEST(no_time_goes_by_for_a_paused_system) {
    World world;
    float given = 0;
    world.addSystem({"slow", 0, 1.F}, [&](float dt) { given += dt; });
    world.update(0.5F);
    CHECK(world.pauseSystem("slow") && world.findSystem("slow")->paused);
    world.update(100);
    CHECK(world.resumeSystem("slow") && given == 0);
    world.update(0.5F);
    CHECK(given == 1);
}

TEST(time_is_measured_only_while_profiling) {
    World world;
    world.addSystem({"work"}, [] { trace = std::string(1 << 20, 'x'); });
    world.update(1);
    CHECK(world.findSystem("work")->total_seconds == 0 && world.setProfiling(true));
    world.update(1);
    const double first = world.findSystem("work")->last_seconds;
    world.update(1);
    CHECK(first > 0 && world.findSystem("work")->total_seconds > first);
}

TEST(a_second_has_sixty_interleaved_steps_at_any_frame_rate) {
    std::string expected;
    for (int step = 0; step < 60; ++step) {
        expected += "ab";
    }
    for (const int rate : {30, 60, 144}) {
        World world;
        CHECK(world.setFixedStep(1 / 60.F, 4) && world.addFixedSystem({"b", 20}, noting("b")));
        CHECK(
            world.addFixedSystem({"a", 10}, [](float dt) { trace += dt == 1 / 60.F ? "a" : "?"; }));
        for (int frame = 0; frame < rate; ++frame) {
            CHECK(world.update(1 / static_cast<float>(rate)));
            CHECK(world.fixedAlpha() >= 0 && world.fixedAlpha() < 1);
        }
        CHECK(std::exchange(trace, {}) == expected && world.fixedClock().dropped == 0);
        CHECK(world.update(10) && std::exchange(trace, {}) == "abababab");
        CHECK(std::abs(world.fixedClock().last_dropped - 596.0 / 60) < 1e-3);
        CHECK(world.update(0) && trace.empty() && world.fixedClock().last_dropped == 0);
        CHECK(world.fixedClock().step_count == 64 && world.fixedClock().dropped > 9.9);
    }
}

TEST(the_steps_run_together_at_the_first_fixed_systems_order) {
    struct Physics : tessera::SystemBase {
        using SystemBase::SystemBase;
        void Execute() override { trace += GetDeltaTime() == 1 ? "P" : "?"; }
    };
    World world;
    CHECK(world.setFixedStep(1) && world.addFixedSystem<Physics>({"physics", 10}));
    CHECK(world.addFixedSystem({"rare", 30, 2.F}, noting("R")));
    CHECK(world.addSystem({"input", 0}, noting("i")) && world.addSystem({"mid", 20}, noting("m")));
    for (const float dt : {0.5F, 2.75F, 0.F, 0.75F}) {
        CHECK(world.update(dt));
        trace += " ";
    }
    CHECK(world.pauseSystem("physics") && world.update(2.25F) && world.fixedAlpha() == 0.25F);
    CHECK_STR_EQ(trace.c_str(), "im iPPRPm im iPRm iRm");
}

TEST(each_step_applies_its_commands_and_may_change_the_schedule) {
    World world;
    CHECK(world.setFixedStep(1) && world.addSystem({"last", 9}, noting(".")));
    CHECK(world.addFixedSystem({"spawn", 1}, [&](Commands& commands) {
        trace += std::to_string(world.entityCount());
        commands.spawn(Score{0});
        if (world.entityCount() == 1) {
            CHECK(world.addFixedSystem({"new", 2}, noting("n")) && world.removeSystem("spawn"));
        }
    }));
    CHECK(world.update(4) && world.update(2));
    CHECK_STR_EQ(trace.c_str(), "01.nn.");
}

TEST(the_steps_that_an_exception_cuts_off_run_in_the_next_update) {
    World world;
    int steps = 0;
    CHECK(world.setFixedStep(1) && world.addFixedSystem({"fail"}, [&] {
        if (++steps == 2) {
            throw std::runtime_error("step");
        }
    }));
    CHECK_THROWS(std::runtime_error, world.update(4));
    CHECK(steps == 2 && world.fixedAlpha() < 1 && world.update(0) && steps == 4);
}

TEST(a_range_runs_its_own_systems_and_no_time_goes_by_for_others) {
    World world;
    float drawn = 0;
    CHECK(world.setFixedStep(1) && world.addFixedSystem({"physics", 10}, noting("p")));
    CHECK(world.addSystem({"input", -5}, noting("i")) && world.addSystem({"ai", 999}, noting("a")));
    CHECK(world.addSystem({"draw", 1000}, [&](float dt) { drawn += dt; }));
    for (int frame = 0; frame < 4; ++frame) {
        CHECK(world.updateRange(1.5F, -5, 999) && drawn == 0);
    }
    CHECK(std::exchange(trace, {}) == "ipaippaipaippa");
    for (int frame = 0; frame < 4; ++frame) {
        CHECK(world.updateRange(2, 1000, 1000) && world.updateRange(2, 11, 998));
    }
    CHECK(trace.empty() && drawn == 8 && world.fixedClock().step_count == 6);
    CHECK(world.update(1) && trace == "ipa" && drawn == 9);
}

TEST(a_range_keeps_its_end_when_the_schedule_changes_during_it) {
    World world;
    bool edits = false;
    CHECK(world.addSystem({"edit", 0}, [&] { CHECK(!edits || world.removeSystem("next")); }));
    CHECK(world.addSystem({"last", 10}, noting("l")) && world.addSystem({"next", 20}, noting("x")));
    CHECK(world.addSystem({"beyond", 30}, noting("b")));
    CHECK(world.update(1) && world.update(1) && world.update(1));
    edits = true;
    trace.clear();
    CHECK(world.updateRange(1, 0, 10));
    CHECK_STR_EQ(trace.c_str(), "l");
}

TEST(a_bad_step_or_range_is_refused_and_changes_nothing) {
    World world;
    CHECK(world.setFixedStep(0.5F, 3) && world.addFixedSystem({"a", 1}, noting("a")));
    CHECK(world.addFixedSystem({"b", 5}, noting("b")) && world.addSystem({"c"}, noting("c")));
    const std::string before = bytesOf(world);
    for (const float step : {0.F, -1.F, std::nanf(""), std::numeric_limits<float>::infinity()}) {
        CHECK_CONTAINS(world.setFixedStep(step).message(), "must be finite and above zero");
    }
    CHECK(!world.setFixedStep(1, 0) && !world.setFixedStep(1, 65537));
    CHECK_CONTAINS(world.updateRange(1, 2, 1).message(), "is above the last");
    CHECK_CONTAINS(world.updateRange(1, 0, 4).message(), "they share one clock");
    CHECK(world.updateRange(-1, 0, 9).status() == Status::InvalidArgument);
    CHECK(trace.empty() && bytesOf(world) == before);
    CHECK(world.update(std::numeric_limits<float>::max()) && trace == "cababab");
    loadBytes(world, bytesOf(world));
}

TEST(the_clock_survives_a_save_and_is_not_hashed) {
    World world, other;
    const std::uint64_t unused = world.checksum().value();
    const std::string clockless = bytesOf(world);
    CHECK(world.setFixedStep(2, 3) && world.update(9) && world.checksum().value() == unused);
    loadBytes(other, bytesOf(world));
    const tessera::FixedClock clock = other.fixedClock();
    CHECK(clock.step == 2 && clock.max_steps == 3 && clock.step_count == 3);
    CHECK(clock.dropped == 2 && clock.alpha == 0.5F);
    loadBytes(other, clockless);
    CHECK(other.fixedClock().step == 2 && other.fixedClock().step_count == 0);
}

TEST(a_replay_repeats_the_visits_of_systems_that_read_changes) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entities all = spawnMany<T>(world, 300);
        auto outside = world.query<Changed<const T>>();
        auto gone = world.removals<T>();
        CHECK(world.setFixedStep(1) && world.addFixedSystem({"edit", 1}, [&] {
            const auto step = static_cast<std::size_t>(world.fixedClock().step_count);
            CHECK(world.set<T>(all[step * 7], 1) && world.remove<T>(all[step * 7 + 1]));
        }));
        const auto note = [](Entity entity) { trace += std::to_string(entity.index()) + " "; };
        CHECK(world.addSystem<tessera::With<Changed<T>>>({"read", 0, 2.F}, note));
        CHECK(world.addSystem({"mourn", 0, 3.F}, [&] { CHECK(gone.each(note)); }));
        const auto play = [&](int frames) {
            trace.clear();
            for (int frame = 0; frame < frames; ++frame) {
                CHECK(world.update(0.75F));
            }
            return trace;
        };
        CHECK(!play(7).empty());
        const tessera::Snapshot snapshot = world.snapshot();
        const std::string first = play(20);
        CHECK(!first.empty() && !read(outside).empty() && world.restore(snapshot));
        CHECK(outside.count() == world.count<T>() && play(20) == first);
        CHECK(world.removeSystem("mourn") && world.validate());
    });
}

TEST(a_replay_ends_with_the_same_checksum) {
    World world;
    const Entities all = spawnMany<Score>(world, 50);
    CHECK(world.addFixedSystem<Changed<Score>>({"spread"}, [&](Commands& commands, Score& score) {
        ++score.points;
        commands.set<Score>(all[static_cast<std::size_t>(score.points * 7 % 50)], score.points);
    }));
    CHECK(world.update(0.025F) && world.patch<Score>(all[3]));
    const tessera::Snapshot snapshot = world.snapshot();
    const auto play = [&] {
        for (int frame = 0; frame < 30; ++frame) {
            CHECK(world.update(0.011F));
        }
        return world.checksum().value();
    };
    const std::uint64_t start = world.checksum().value(), end = play();
    CHECK(end != start && world.restore(snapshot) && play() == end);
}
