// Changed, Added, removals and compareChanges.
// test-flags: -pthread
#include <algorithm>
#include <atomic>
#include <cstring>

#include "changes.hpp"

using tessera::Execution;

namespace {

template <Layout L>
struct Padded {
    char letter;
    long long number;
};

bool copiesFail = false;

template <Layout L>
struct Text {
    Owner<L> owner;

    explicit Text(int number) : owner(number) {}
    Text(const Text& other) : owner(copiesFail ? throw std::runtime_error("copy") : other.owner) {}
    Text(Text&&) noexcept = default;
    Text& operator=(Text&&) noexcept = default;
    bool operator==(const Text& other) const { return owner.value() == other.owner.value(); }
};

struct Marker {};
struct Bonus : Score {
    int factor;
};

template <Layout L>
void overwrite(Padded<L>& value, int number) {
    static unsigned char noise = 0;
    std::memset(static_cast<void*>(&value), ++noise, sizeof value);
    value.letter = 'a';
    value.number = number;
}
template <Layout L>
void overwrite(Text<L>& value, int number) {
    value = Text<L>(number);
}

template <Layout L>
Entity spawnWith(World& world, Named<Padded<L>> /*type*/, int number) {
    return world.spawn(Padded<L>{'a', number});
}
template <Layout L>
Entity spawnWith(World& world, Named<Text<L>> /*type*/, int number) {
    return world.spawn(Text<L>(number));
}

} // namespace

template <Layout L>
struct tessera::ComponentTraits<Padded<L>> {
    static constexpr Layout layout = L;
    static constexpr bool compareChanges = true;
};
template <Layout L>
struct tessera::ComponentTraits<Text<L>> {
    static constexpr Layout layout = L;
    static constexpr bool compareChanges = true;
};

TEST(readers_at_any_rate_see_each_change_and_removal_once) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entities all = spawnMany<T>(world, 2000);
        auto fast = world.query<Changed<const T>>(), slow = world.query<Changed<const T>>();
        auto fastGone = world.removals<T>(), slowGone = world.removals<T>();
        CHECK(read(fast) == all && read(slow) == all && read(slow).empty());
        Entities changed, removed;
        for (std::size_t frame = 0; frame < 1000; ++frame) {
            changed.push_back(all[2 * frame]);
            removed.push_back(all[2 * frame + 1]);
            CHECK(world.set<T>(changed.back(), 7) && world.patch<T>(changed.back()));
            CHECK(frame % 2 == 0 ? world.remove<T>(removed.back()) : world.destroy(removed.back()));
            CHECK(read(fast) == Entities{changed.back()});
            CHECK(read(fastGone) == Entities{removed.back()});
        }
        CHECK(read(slow) == changed && read(slowGone) == removed);
        CHECK(slow.empty() && slowGone.empty() && world.validate());
    });
}

TEST(a_system_does_not_wake_itself_and_others_see_its_marks) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entities all = spawnMany<T>(world, 300);
        auto other = world.query<Changed<const T>>();
        std::atomic<int> visits{0};
        const auto touch = [&](Commands& commands, Entity entity, T& /*value*/) {
            ++visits;
            CHECK(world.markChanged<T>(entity) && commands.set<T>(entity, 5));
        };
        CHECK(world.setThreadCount(2));
        for (const Execution execution : {Execution::Serial, Execution::Parallel}) {
            CHECK(world.addSystem<Changed<T>>({"touch", 0, 0, execution}, touch));
            CHECK(read(other).size() <= all.size() && world.update(1));
            CHECK(visits.exchange(0) == 300 && read(other) == all);
            CHECK(world.update(1) && world.update(1) && visits == 0 && other.empty());
            CHECK(world.patch<T>(all[9]) && world.update(1) && world.update(1));
            CHECK(visits.exchange(0) == 1 && world.removeSystem("touch"));
        }
    });
}

TEST(what_comes_and_goes_between_reads_leaves_nothing_stale) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entities all = spawnMany<T>(world, 3);
        auto changed = world.query<Changed<const T>>();
        auto added = world.query<Added<const T>>();
        auto gone = world.removals<T>();
        CHECK(read(changed) == all && read(added) == all);
        const Entity brief = spawnMany<T>(world, 1)[0];
        CHECK(world.remove<T>(brief) && world.remove<T>(all[0]) && world.emplace<T>(all[0], 9));
        CHECK(world.set<T>(all[1], 4) && world.set<T>(all[2], 4) && world.destroy(all[2]));
        CHECK(world.create().index() == all[2].index());
        CHECK(read(changed) == Entities{all[0], all[1]} && read(added) == Entities{all[0]});
        CHECK(read(gone) == Entities{brief, all[0], all[2]});
    });
}

TEST(comparing_finds_any_write_and_no_write_of_the_same_value) {
    forLayoutsOf<Padded, Text>([](World& world, auto named) {
        using T = TYPE_OF(named);
        Entities all;
        for (int number = 0; number < 600; ++number) {
            all.push_back(spawnWith(world, named, number));
        }
        auto first = world.query<Changed<const T>>(), second = world.query<Changed<const T>>();
        CHECK(read(first) == all && read(second) == all);
        T* kept = world.get<T>(all[300]);
        overwrite(*kept, -1);
        overwrite(world.at<T>(all[301]), 301);
        CHECK(world.patch<T>(all[302], [](T& value) { overwrite(value, 302); }));
        CHECK(first.count() == 1 && read(first) == Entities{all[300]} && first.empty());
        overwrite(*kept, 300);
        CHECK(second.empty() && read(first) == Entities{all[300]});
        CHECK(world.markChanged<T>(all[5]) && read(second) == Entities{all[5]});
        CHECK(world.remove<T>(all[5]) && world.destroy(all[0]) && world.shrink());
        CHECK(first.empty() && second.empty() && world.validate());
    });
}

TEST(a_copy_that_throws_leaves_its_entity_unread) {
    using T = Text<Layout::Auto>;
    World world;
    const Entities all = spawnMany<T>(world, 2);
    auto changed = world.query<Changed<const T>>();
    copiesFail = true;
    CHECK_THROWS(std::runtime_error, read(changed));
    CHECK_THROWS(
        std::runtime_error, for (const Entity it
                                 : changed.entities()) { CHECK(it); });
    CHECK_THROWS(std::runtime_error, changed.eachParallel([](const T& /*value*/) {}));
    copiesFail = false;
    CHECK(read(changed) == all && changed.empty() && liveOwners == 4);
    changed = {};
    CHECK(liveOwners == 2);
}

TEST(removals_are_bounded_report_overflow_and_go_with_their_reader) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entity entity = spawnMany<T>(world, 1)[0];
        CHECK(world.shrink());
        const std::size_t before = world.memoryUse();
        {
            tessera::Removals unread = world.removals<T>(100);
            for (int round = 0; round < 5000; ++round) {
                CHECK(world.remove<T>(entity) && world.emplace<T>(entity, round));
            }
            CHECK(unread.count() == 101 && unread.lost() == 4899);
            CHECK(world.memoryUse() < before + 8192);
            CHECK(!unread.each([&](Entity gone) { CHECK(gone == entity); }));
            CHECK(unread.empty() && unread.lost() == 0 && unread.each([](Entity /*gone*/) {}));
        }
        CHECK(world.shrink() && world.memoryUse() == before);
    });
}

TEST(removing_never_allocates_and_a_clear_loses_nothing) {
    HostMemory memory;
    World world(memory.options());
    using T = Text<Layout::Packed>;
    const Entities all = spawnMany<T>(world, 1500);
    auto gone = world.removals<T>(1);
    auto changed = world.query<Changed<const T>>();
    CHECK(read(changed) == all && world.onDestroy([](Entity /*entity*/) {}));
    CHECK(spawnMany<T>(world, 1500).size() == 1500 && world.setActive(all[2], false));
    const long calls = memory.calls;
    CHECK(world.remove<T>(all[0]) && world.destroy(all[1]) && world.clear());
    CHECK(memory.calls == calls && gone.count() == 3000 && gone.lost() == 0 && liveOwners == 0);
}

TEST(const_calls_only_peek) {
    World world;
    const Entities all = spawnMany<Score>(world, 3);
    auto changed = world.query<Changed<const Score>>();
    auto gone = world.removals<Score>();
    CHECK(world.destroy(all[2]) && read(std::as_const(gone)) == Entities{all[2]});
    CHECK(changed.count() == 2 && changed.first() == all[0] && changed.contains(all[1]));
    CHECK(read(std::as_const(changed)).size() == 2);
    const auto range = std::as_const(changed).entities();
    CHECK(std::distance(range.begin(), range.end()) == 2);
    for (auto [entity, score] : std::as_const(changed)) {
        CHECK(&score == &changed.at<Score>(entity));
    }
    CHECK(read(changed).size() == 2 && changed.empty() && gone.count() == 1);
}

TEST(every_kind_of_loop_consumes_and_an_early_exit_loses_nothing) {
    using T = Plain<Layout::Packed>;
    World world;
    const Entities all = spawnMany<T>(world, 700);
    auto changed = world.query<Changed<const T>>();
    changed.each([&](Entity entity, const T& /*value*/) { return entity != all[9]; });
    CHECK(changed.first() == all[10]);
    for (const Entity entity : changed.entities()) {
        if (entity == all[19]) {
            break;
        }
    }
    CHECK(changed.first() == all[20]);
    for (auto [entity, value] : changed) {
        if (value.number == 29) {
            break;
        }
    }
    CHECK(changed.first() == all[30]);
    CHECK(changed.eachInOrder([](const T& value) { return value.number != 39; }));
    CHECK(changed.first() == all[40]);
    std::size_t given = 0;
    changed.eachRun([&](std::size_t count, const T* /*values*/) {
        given += count;
        return false;
    });
    CHECK(given != 0 && changed.count() == 660 - given);
    CHECK(changed.eachParallel([](const T& /*value*/) {}) && changed.empty());
}

TEST(runs_of_scattered_changes_are_consumed_in_every_layout) {
    forLayoutsOf<Plain>([](World& world, auto named) {
        using T = TYPE_OF(named);
        const Entities all = spawnMany<T>(world, 900);
        auto changed = world.query<Changed<T>>();
        for (const std::size_t stride : {1U, 2U, 7U, 300U}) {
            for (std::size_t at = 0; at < all.size(); at += stride) {
                CHECK(world.markChanged<T>(all[at]));
            }
            std::size_t seen = 0;
            changed.eachRun([&](tessera::EntityRun run, T* values) {
                CHECK(values == world.get<T>(run[0]));
                seen += run.size();
            });
            CHECK(seen == (all.size() + stride - 1) / stride && changed.empty());
        }
    });
}

TEST(an_exception_leaves_its_entity_unread) {
    World world;
    const Entities all = spawnMany<Score>(world, 4);
    auto changed = world.query<Changed<const Score>>();
    const auto failAt = [](const Score& score, int points) {
        if (score.points == points) {
            throw std::runtime_error("body");
        }
    };
    CHECK_THROWS(std::runtime_error, changed.each([&](const Score& it) { failAt(it, 1); }));
    CHECK(changed.first() == all[1]);
    CHECK_THROWS(
        std::runtime_error, for (auto row
                                 : changed) { failAt(std::get<1>(row), 2); });
    CHECK(changed.first() == all[2]);
    CHECK_THROWS(std::runtime_error, changed.eachParallel([&](const Score& it) { failAt(it, 3); }));
    CHECK(read(changed) == Entities{all[2], all[3]});
    CHECK_THROWS(std::runtime_error, world.patch<Score>(all[0], [&](Score& it) { failAt(it, 0); }));
    CHECK(read(changed) == Entities{all[0]});
}

TEST(a_mark_behind_the_loop_is_seen_the_next_time) {
    World world;
    const Entities all = spawnMany<Score>(world, 3);
    auto changed = world.query<Changed<Score>>();
    changed.each([&](Entity entity, Score& /*score*/) {
        CHECK(world.patch<Score>(entity) && world.patch<Score>(all[0]));
    });
    CHECK(read(changed) == Entities{all[0]} && changed.empty());
}

TEST(which_marks_ahead_a_loop_sees_does_not_depend_on_the_layout) {
    const auto visits = [](auto value, std::size_t stride, bool isRange) {
        using T = decltype(value);
        World world;
        const Entities all = spawnMany<T>(world, 6000);
        auto changed = world.query<Changed<T>>();
        changed.each([](T& /*value*/) {});
        for (std::size_t at = 0; at < all.size(); at += at < 20 ? 1 : stride) {
            CHECK(world.markChanged<T>(all[at]));
        }
        Entities seen;
        const auto visit = [&](Entity entity, T& /*value*/) {
            seen.push_back(entity);
            CHECK(seen.size() % 8 != 1 || world.markChanged<T>(all[(entity.index() + 701) % 6000]));
        };
        if (isRange) {
            for (auto [entity, found] : changed) {
                visit(entity, found);
            }
        } else {
            changed.each(visit);
        }
        return seen;
    };
    for (const std::size_t stride : {2U, 4U, 500U}) {
        for (const bool isRange : {false, true}) {
            CHECK(visits(Plain<Layout::Indexed>{}, stride, isRange) ==
                  visits(Plain<Layout::Pooled>{}, stride, isRange));
        }
    }
}

TEST(which_marks_ahead_a_loop_sees_does_not_depend_on_whether_a_packed_array_has_to_grow) {
    using Packed = Plain<Layout::Packed>;
    const auto visits = [](bool isFull, std::size_t target) {
        World world;
        const Entities all = spawnMany<Score>(world, 8);
        for (std::size_t at = 0; at < 6; ++at) {
            CHECK(world.emplace<Marker>(all[at]));
        }
        CHECK(world.emplace<Packed>(all[6], 0) && world.emplace<Packed>(all[5], 0));
        CHECK(world.remove<Packed>(all[5]) && (!isFull || world.shrink()));
        auto changed = world.query<Changed<Score>, tessera::With<Marker>>();
        changed.each([](Score& /*score*/) {});
        CHECK(world.markChanged<Score>(all[0]) && world.markChanged<Score>(all[5]));
        Entities seen;
        changed.each([&](Entity entity, Score& /*score*/) {
            seen.push_back(entity);
            if (entity == all[0]) {
                CHECK(world.markChanged<Score>(all[2]) && world.remove<Score>(all[target]));
                CHECK(world.emplace<Packed>(all[target], 0));
            }
        });
        return seen;
    };
    // A loop could go on after changes to the entity visited, or to one that cannot match.
    for (const std::size_t target : {0U, 7U}) {
        CHECK(visits(false, target) == visits(true, target));
    }
}

TEST(clearing_a_type_in_a_loop_over_changes_does_not_show_its_layout) {
    const auto visits = [](auto value, std::size_t holders) {
        using T = decltype(value);
        World world;
        const Entities all = spawnMany<Score>(world, 8);
        for (std::size_t at = 0; at < holders; ++at) {
            CHECK(world.emplace<T>(all[at]));
        }
        auto changed = world.query<Changed<Score>, tessera::Optional<T>>();
        changed.each([](Score& /*score*/, T* /*value*/) {});
        CHECK(world.markChanged<Score>(all[0]) && world.markChanged<Score>(all[5]));
        Entities seen;
        changed.each([&](Entity entity, Score& /*score*/, T* /*value*/) {
            seen.push_back(entity);
            CHECK(entity != all[0] || (world.markChanged<Score>(all[2]) && world.clear<T>()));
        });
        return seen;
    };
    for (const std::size_t holders : {1U, 2U}) {
        CHECK(visits(Plain<Layout::Indexed>{}, holders) ==
              visits(Plain<Layout::Pooled>{}, holders));
    }
}

TEST(neighbours_that_changed_come_in_long_runs) {
    using T = Plain<Layout::Indexed>;
    World world;
    const Entities all = spawnMany<T>(world, 6000);
    std::size_t runs = 0;
    Entities seen;
    // Rows of three cells, of which a batch does not hold a whole number of blocks.
    auto changed = world.query<Changed<T>, tessera::Optional<Score>>();
    changed.eachRun([&](tessera::EntityRun run, T* /*values*/, Score* /*scores*/) {
        ++runs;
        for (std::size_t at = 0; at < run.size(); ++at) {
            seen.push_back(run[at]);
        }
    });
    CHECK(seen == all && runs < all.size() / 20);
}

TEST(a_change_waits_until_its_entity_matches) {
    World world;
    const Entities all = spawnMany<Score>(world, 3);
    auto both = world.query<Changed<const Score>, Changed<Marker>>();
    CHECK(read(both).empty() && world.set<Marker>(all[0]) && world.set<Marker>(all[1]));
    CHECK(world.disable<Score>(all[0]) && world.setActive(all[1], false) && read(both).empty());
    CHECK(world.enable<Score>(all[0]) && world.setActive(all[1], true));
    CHECK(read(both) == Entities{all[0], all[1]});
    CHECK(world.patch<Score>(all[0]) && both.empty());
    CHECK(world.set<Marker>(all[0]) && read(both) == Entities{all[0]});
}

TEST(slices_consume_when_their_section_succeeds) {
    World world;
    const Entities all = spawnMany<Score>(world, 500);
    auto changed = world.query<Changed<Score>>();
    Entities updated;
    world.onUpdate<Score>([&](Entity entity, Score& /*score*/) { updated.push_back(entity); });
    for (const bool succeeds : {false, true}) {
        tessera::ParallelSection section = world.beginParallel(2);
        for (const std::size_t slice : {1U, 0U}) {
            CHECK(changed.eachInSlice(section, slice, [&](Entity entity, Score& /*score*/) {
                CHECK(world.set<Score>(entity, 1) && !world.set<Marker>(entity));
            }));
        }
        CHECK(changed.count() == 500 && updated.size() == (succeeds ? 500U : 0U));
        CHECK(!succeeds || section.end());
    }
    CHECK(changed.empty() && Entities(updated.begin() + 500, updated.end()) == all);
}

TEST(a_system_sees_the_changes_of_child_types_registered_at_any_time) {
    struct Watcher : tessera::ViewSystem<Changed<const Score>> {
        using ViewSystem::ViewSystem;
        Entities seen;

        void Execute() override {
            for (auto [entity, score] : GetTypeView()) {
                seen.push_back(entity);
            }
        }
    };
    World world;
    const Entity plain = world.spawn(Score{1}), child = world.spawn(Bonus{{2}, 3});
    Entities seen;
    CHECK(world.addSystem<Changed<const Score>>(
        {"function"}, [&](Entity entity, const Score& /*score*/) { seen.push_back(entity); }));
    CHECK(world.registerChildClass<Score, Bonus>() && world.addSystem<Watcher>({"class"}));
    CHECK(world.update(1) && world.update(1) && world.patch<Bonus>(child) && world.update(1));
    CHECK(seen == Entities{plain, child, child} && world.getSystem<Watcher>("class")->seen == seen);
    CHECK(world.removeSystem("function") && world.removeSystem("class") && world.validate());
}

TEST(a_load_renews_everything_and_a_merge_adds) {
    World world;
    const Entities all = spawnMany<Score>(world, 2);
    const std::string bytes = bytesOf(world);
    auto added = world.query<Added<const Score>>();
    auto gone = world.removals<Score>();
    CHECK(read(added) == all);
    loadBytes(world, bytes);
    CHECK(read(added) == all && read(gone) == all && bytesOf(world) == bytes);
    std::istringstream in(bytes, std::ios::binary);
    CHECK(world.merge(in) && read(added) == Entities{world.handle(2), world.handle(3)});
    CHECK(gone.empty() && world.clear() && gone.count() == 4 && world.validate());
}

TEST(a_reader_outlasts_a_restore_to_before_its_type_was_used) {
    using T = Text<Layout::Auto>;
    World world;
    const tessera::Snapshot empty = world.snapshot();
    auto changed = world.query<Changed<const T>>();
    auto gone = world.removals<T>();
    for (int round = 0; round < 3; ++round) {
        const Entities all = spawnMany<T>(world, 2);
        CHECK(read(changed) == all && world.restore(empty) && world.validate());
        CHECK(changed.empty() && read(gone) == all && liveOwners == 0);
    }
}

TEST(readers_may_go_at_any_time_and_outlive_their_world) {
    using T = Text<Layout::Auto>;
    tessera::Query<Changed<const T>> late;
    tessera::Removals lateGone;
    {
        World world;
        const Entities all = spawnMany<T>(world, 1);
        late = world.query<Changed<const T>>();
        lateGone = world.removals<T>();
        auto inHook = world.query<Changed<const T>>(), inSection = world.query<Changed<const T>>();
        CHECK(read(late) == all && read(inHook) == all && read(inSection) == all);
        CHECK(world.eachParallel<T>([&](T& /*value*/) { inSection = {}; }));
        world.onRemove<T>([&](Entity /*entity*/, T& /*value*/) { inHook = {}; });
        CHECK(world.destroy(all[0]) && liveOwners == 0 && world.validate());
        CHECK(world.spawn(T(1)) && read(late).size() == 1 && lateGone.count() == 1);
    }
    CHECK(!late && read(late).empty() && !lateGone && read(lateGone).empty() && liveOwners == 0);
}
