// The matches that a world keeps, and range-for over them.
#include <iterator>
#include <set>
#include <vector>

#include "world_values.hpp"

namespace {

using Lead = Plain<Layout::Indexed>;
using Entities = std::vector<Entity>;

/// Of 1,500 entities, every `stride`th has an A and a B that hold its index. It returns those.
template <class A, class B>
Entities populate(World& world, int stride) {
    Entities all(1500);
    Entities matches;
    CHECK(world.create(all.data(), all.size()));
    for (std::size_t at = 0; at < all.size(); at += static_cast<std::size_t>(stride)) {
        CHECK(world.emplace<A>(all[at], all[at].index()));
        CHECK(world.emplace<B>(all[at], all[at].index()));
        matches.push_back(all[at]);
    }
    return matches;
}

struct Other {
    long long number;
};

template <class Query>
Entities ranged(const World& world, Query& query) {
    Entities seen;
    for (auto [entity, a, b] : query) {
        CHECK(&a == world.get<std::decay_t<decltype(a)>>(entity));
        CHECK(&b == world.get<std::decay_t<decltype(b)>>(entity));
        seen.push_back(entity);
    }
    CHECK(Entities(query.entities().begin(), query.entities().end()) == seen);
    return seen;
}

template <class AnyWorld>
Entities visited(AnyWorld& world) {
    Entities seen;
    world.template each<Lead, Other>([&](Entity entity, const Lead& lead, const Other& other) {
        CHECK(lead.number == entity.index() && other.number == entity.index());
        seen.push_back(entity);
    });
    return seen;
}

void addShapes(const tsr_query* query, std::set<uint32_t>& shapes) {
    tsr_cursor cursor;
    tsr_span span;
    tsr_cell cells[3];
    CHECK(tsr_query_begin(query, &cursor) == TSR_OK);
    while (tsr_cursor_next_span(&cursor, &span, cells, 3) == TSR_OK) {
        shapes.insert(span.shape);
    }
}

} // namespace

TEST(range_for_reads_every_shape_of_span) {
    std::set<uint32_t> shapes;
    for (const int stride : {1, 2, 3, 100}) {
        forLayoutsOf<Plain>([&](World& world, auto named) {
            using A = TYPE_OF(named);
            using B = Owner<tessera::ComponentTraits<A>::layout>;
            const Entities matches = populate<A, B>(world, stride);
            auto query = world.query<A, const B>();
            CHECK(ranged(world, std::as_const(query)) == matches);
            CHECK(ranged(world, query) == matches);
            addShapes(query.native(), shapes);
            if constexpr (isPacked<A>) {
                CHECK(world.remove<B>(matches[0]) && world.arrange<A, B>());
                const Entities seen = ranged(world, query);
                CHECK(seen == Entities(matches.begin() + 1, matches.end()));
                addShapes(query.native(), shapes);
            }
        });
    }
    CHECK(shapes == std::set<uint32_t>{TSR_SPAN_RUN, TSR_SPAN_DENSE, TSR_SPAN_LIST, TSR_SPAN_ROWS});
}

TEST(a_span_needs_more_cells_than_there_are_terms) {
    World world;
    const Entities matches = populate<Lead, Other>(world, 2);
    const auto query = world.query<Lead, Other>();
    tsr_cursor cursor;
    tsr_span span;
    tsr_cell cells[3];
    CHECK(tsr_query_begin(query.native(), &cursor) == TSR_OK);
    CHECK(tsr_cursor_next_span(&cursor, &span, cells, 2) == TSR_ERR_INVALID_ARGUMENT);
    CHECK(tsr_cursor_next_span(&cursor, &span, cells, 3) == TSR_OK && span.cells == cells);
    CHECK(span.shape == TSR_SPAN_ROWS && span.count == 1 && cells[0].entity == matches[0].bits());
}

TEST(scattered_matches_are_a_list_if_the_cells_have_room_for_any) {
    struct Small {
        int number;
    };
    World world;
    Entities all(256);
    CHECK(world.create(all.data(), all.size()));
    for (const Entity entity : all) {
        CHECK(world.emplace<Lead>(entity, 0) && world.emplace<Small>(entity, 0));
    }
    for (std::size_t at = 0; at < all.size(); at += 16) {
        CHECK(world.remove<Small>(all[at]));
    }
    const auto query = world.query<Lead, Small>();
    tsr_cell cells[40];
    for (std::size_t room = 3; room <= std::size(cells); ++room) {
        tsr_cursor cursor;
        tsr_span span;
        CHECK(tsr_query_begin(query.native(), &cursor) == TSR_OK);
        CHECK(tsr_cursor_next_span(&cursor, &span, cells, room) == TSR_OK);
        CHECK(span.shape == (room < 35 ? TSR_SPAN_ROWS : TSR_SPAN_LIST));
        if (span.shape == TSR_SPAN_LIST) {
            CHECK(span.count == 240 && static_cast<const void*>(span.offsets) == cells);
            CHECK(span.offsets[0] == 1 && span.offsets[15] == 17 && span.offsets[239] == 255);
            CHECK(static_cast<Small*>(span.cells[1].value) + 17 == world.get<Small>(all[17]));
        }
    }
}

TEST(range_for_gives_null_for_a_missing_optional_value) {
    for (const int stride : {1, 2, 100}) {
        World world;
        const Entities matches = populate<Lead, Other>(world, stride);
        for (const Entity entity : matches) {
            CHECK((entity.index() > 400 && entity.index() != 1000) || world.remove<Other>(entity));
        }
        Entities seen;
        for (auto [entity, lead, other] : world.query<Lead, tessera::Optional<Other>>()) {
            CHECK(other == world.get<Other>(entity) && lead.number == entity.index());
            seen.push_back(entity);
        }
        CHECK(seen == matches);
    }
}

TEST(a_copy_of_an_iterator_goes_on_by_itself) {
    World world;
    const Entities matches = populate<Lead, Other>(world, 2);
    auto query = world.query<Lead, Other>();
    for (auto first : {std::as_const(query).begin(), query.begin()}) {
        auto copy = ++first;
        while (first != query.end()) {
            ++first;
        }
        for (std::size_t at = 1; at < matches.size(); ++at, ++copy) {
            CHECK(copy != query.end() && std::get<0>(*copy) == matches[at]);
            CHECK(&std::get<2>(*copy) == world.get<Other>(matches[at]));
        }
        CHECK(copy == query.end());
    }
}

TEST(a_range_for_body_may_change_the_world) {
    for (const int stride : {1, 2, 50}) {
        forLayoutsOf<Plain>([&](World& world, auto named) {
            using T = TYPE_OF(named);
            const Entities matches = populate<T, Other>(world, stride);
            std::size_t at = 0;
            for (auto [entity, value, other] : world.query<T, Other>()) {
                CHECK(entity == matches.at(at) && value.number == entity.index());
                CHECK(&other == world.get<Other>(entity));
                switch (at++ % 7) {
                case 0:
                    CHECK(world.destroy(entity));
                    break;
                case 1:
                    CHECK(world.spawn(T{-1}, Other{-1}));
                    break;
                case 2:
                    CHECK(at == matches.size() || world.remove<T>(matches[at++]));
                    break;
                case 4:
                    CHECK(world.disable<Other>(entity));
                    break;
                case 5:
                    CHECK(at > 20 || world.shrink());
                    break;
                default:
                    break;
                }
            }
            CHECK(at == matches.size() && world.validate());
        });
    }
}

TEST(a_body_may_change_its_entity_and_nest_loops_over_the_same_terms) {
    for (const int stride : {1, 7, 50}) {
        World world;
        const Entities matches = populate<Lead, Other>(world, stride);
        auto query = world.query<Lead, Other>();
        auto next = matches.begin();
        const auto body = [&](Entity entity, Lead& lead, Other&) {
            CHECK(next != matches.end() && entity == *next++ && lead.number == entity.index());
            if (entity.index() % 100 != 0) {
                return;
            }
            // Each update writes one of two buffers, so the second reaches the outer loop's.
            for (int round = 0; round < 2; ++round) {
                CHECK(world.remove<Other>(entity));
                CHECK(visited(world).size() == matches.size() - 1);
                CHECK(world.emplace<Other>(entity, entity.index()));
                CHECK(ranged(world, query) == matches);
            }
            CHECK(world.disable<Other>(entity) && visited(world).size() == matches.size() - 1);
            CHECK(world.enable<Other>(entity));
        };
        query.each(body);
        CHECK(std::exchange(next, matches.begin()) == matches.end());
        for (auto [entity, lead, other] : query) {
            body(entity, lead, other);
        }
        CHECK(next == matches.end());
    }
}

TEST(kept_matches_count_as_memory_and_go_with_a_shrink) {
    HostMemory memory;
    World world(memory.options());
    const Entities matches = populate<Lead, Other>(world, 3);
    CHECK(world.shrink());
    const std::size_t bare = world.memoryUse();
    CHECK(visited(world) == matches && visited(world) == matches && world.memoryUse() == bare);
    CHECK(visited(world) == matches && world.memoryUse() > bare);
    const long calls = memory.calls;
    CHECK(visited(world) == matches && memory.calls == calls);
    CHECK(world.memoryUse() == memory.liveBytes);
    CHECK(world.shrink() && world.memoryUse() == bare);
}

TEST(a_loop_runs_although_its_matches_cannot_be_kept) {
    for (long allowance = 0; allowance < 12; ++allowance) {
        HostMemory memory;
        World world(memory.options());
        Entities matches = populate<Lead, Other>(world, 3);
        auto query = world.query<Lead, Other>();
        memory.allowance = allowance;
        for (int round = 0; round < 4; ++round) {
            CHECK(visited(world) == matches && ranged(world, query) == matches);
            CHECK(world.destroy(matches.back()));
            matches.pop_back();
        }
        memory.allowance = -1;
        CHECK(visited(world) == matches && world.memoryUse() == memory.liveBytes);
    }
}

TEST(const_loops_and_those_in_a_parallel_section_allocate_nothing) {
    HostMemory memory;
    World world(memory.options());
    const Entities matches = populate<Lead, Other>(world, 3);
    auto query = world.query<Lead, Other>();
    long calls = memory.calls;
    for (int round = 0; round < 3; ++round) {
        CHECK(visited(std::as_const(world)) == matches);
        CHECK(ranged(world, std::as_const(query)) == matches && memory.calls == calls);
    }
    const tessera::ParallelSection section = world.beginParallel(2);
    calls = memory.calls;
    for (int round = 0; round < 3; ++round) {
        CHECK(visited(world) == matches && ranged(world, query) == matches);
    }
    CHECK(memory.calls == calls);
}

TEST(kept_matches_end_with_the_blocks_that_a_restore_takes_away) {
    for (const std::size_t count : {0U, 64U * 256U}) {
        World world;
        Entities all(count);
        CHECK(world.create(all.data(), all.size()));
        auto query = world.query<Lead, Other>();
        const tessera::Snapshot before = world.snapshot();
        const Entities matches = populate<Lead, Other>(world, 1);
        CHECK(ranged(world, query) == matches);
        CHECK(world.restore(before) && ranged(world, query).empty());
    }
}

TEST(a_query_that_is_made_for_one_loop_allocates_only_at_first) {
    HostMemory memory;
    World world(memory.options());
    const Entities matches = populate<Lead, Other>(world, 3);
    const auto frame = [&] {
        auto first = world.query<Lead, Other>();
        auto second = world.query<Lead, Other>();
        CHECK(first.native() != second.native() && ranged(world, second) == matches);
        CHECK(world.query<Lead, tessera::Without<Other>>().empty());
        CHECK(world.query<Lead, tessera::With<Other>>().count() == matches.size());
    };
    frame();
    const long calls = memory.calls;
    frame();
    CHECK(memory.calls == calls);
    for (int round = 0; round < 2; ++round) {
        std::size_t unread = 0;
        world.query<tessera::Changed<Lead>>().each([&](Lead& /*lead*/) { ++unread; });
        CHECK(unread == matches.size());
    }
}
