// ComponentPool, and what C++20 adds to it and to World.
// test-std: c++20
#include <algorithm>
#include <memory>
#include <span>

#include "world_values.hpp"

using tessera::ComponentPool;

template class tessera::ComponentPool<int, 2, 2>;
template class tessera::Reference<int>;
template class tessera::Result<int*>;
template class tessera::Span<int>;
template class tessera::SparseSet<Plain<Layout::Packed>>;

static_assert(std::is_same_v<ComponentPool<int>, ComponentPool<int, 4096, 4096>>);
static_assert(!std::is_copy_constructible_v<ComponentPool<int>>);
static_assert(std::is_nothrow_move_assignable_v<ComponentPool<int>>);
static_assert(std::ranges::forward_range<tessera::SparseSet<int>>);

namespace {

Entity at(std::uint32_t index, std::uint32_t generation = 1) {
    return {index, generation};
}

template <class Body>
void forValues(Body body) {
    forPackedTypes([&](World& /*world*/, auto named) { body(named); });
}

} // namespace

TEST(insert_attaches_or_replaces_and_get_finds) {
    forValues([](auto named) {
        using T = TYPE_OF(named);
        ComponentPool<T> pool;
        const T& stored = pool.Insert(at(7), T{1}).value();
        CHECK(stored.value() == 1 && &pool.Get(at(7))->get() == &stored);
        CHECK(&pool.Insert(at(7), T{2})->get() == &stored && pool.Size() == 1);
        const tessera::Result<typename ComponentPool<T>::const_component_ref> found =
            std::as_const(pool).Get(at(7));
        CHECK(found && (*found).get().value() == 2);
        CHECK(pool.Insert(at(8), stored)->get().value() == 2 && pool.Contains(at(8)));
    });
}

TEST(a_result_tells_full_out_of_range_and_absent_apart) {
    forValues([](auto named) {
        using T = TYPE_OF(named);
        ComponentPool<T, 2, 10> pool;
        CHECK(pool.Insert(at(0), T{1}) && pool.Insert(at(9), T{2}));
        CHECK(pool.Insert(at(1), T{3}).status() == Status::Full && pool.Insert(at(9), T{4}));
        CHECK(pool.Insert(at(10), T{5}).status() == Status::OutOfRange);
        CHECK(pool.Get(at(10)).status() == Status::OutOfRange);
        CHECK(pool.Get(at(1)).status() == Status::Absent);
        CHECK(pool.Remove(at(1)).status() == Status::Absent);
        CHECK(!pool.Insert(Entity(), T{6}) && !pool.Contains(Entity()) && !pool.Remove(Entity()));
        CHECK_THROWS(tessera::Error, pool.Get(at(1)).value());
        CHECK(pool.Size() == 2 && pool.Get(at(0))->get().value() == 1);
        CHECK(ComponentPool<T, 0, 1>().Insert(at(0), T{1}).status() == Status::Full);
    });
}

TEST(a_recycled_index_does_not_alias_the_old_occupant) {
    forValues([](auto named) {
        using T = TYPE_OF(named);
        ComponentPool<T, 1> pool;
        CHECK(pool.Insert(at(3), T{1}) && !pool.Contains(at(3, 2)) && !pool.Remove(at(3, 2)));
        CHECK(pool.Insert(at(3, 2), T{2}) && !pool.Contains(at(3)));
        CHECK(pool.Size() == 1 && pool.Entities()[0] == at(3, 2));
    });
}

TEST(removal_moves_the_last_value_into_the_gap) {
    forValues([](auto named) {
        using T = TYPE_OF(named);
        auto pool = std::make_unique<ComponentPool<T>>();
        for (const int number : {0, 1, 2, 3}) {
            CHECK(pool->Insert(at(static_cast<std::uint32_t>(number)), T{number}));
        }
        tessera::IComponentPool& erased = *pool;
        CHECK(erased.Remove(at(0)) && !erased.Contains(at(0)) && erased.Size() == 3);
        const std::span<const Entity> entities = erased.Entities();
        CHECK(std::ranges::equal(entities, std::vector{at(3), at(1), at(2)}));
        for (auto [entity, value] : *pool) {
            CHECK(value.value() == static_cast<int>(entity.index()));
            value = T{value.value() * 10};
        }
        const ComponentPool<T>& constant = *pool;
        CHECK(std::count_if(constant.begin(), constant.end(),
                            [](auto pair) { return pair.second.value() >= 20; }) == 2);
        const std::unique_ptr<tessera::IComponentPool> owner = std::move(pool);
    });
}

TEST(a_pool_allocates_only_when_it_is_made) {
    forValues([](auto named) {
        using T = TYPE_OF(named);
        HostMemory host;
        {
            ComponentPool<T> pool(host.callbacks());
            host.calls = 0;
            for (std::uint32_t index = 0; index < 4096; ++index) {
                CHECK(pool.Insert(at(index), T{1}) && pool.Insert(at(index / 2), T{2}));
            }
            CHECK(pool.Size() == 4096 && pool.Remove(at(5)) && host.calls == 0);
        }
        host.allowance = 1;
        CHECK_THROWS(std::bad_alloc, ComponentPool<T> pool(host.callbacks()));
        CHECK(host.liveBytes == 0);
    });
}

TEST(a_moved_pool_takes_its_values_along) {
    ComponentPool<std::unique_ptr<int>> source, target;
    CHECK(source.Insert(at(1), std::make_unique<int>(5)) && target.Insert(at(2), nullptr));
    target = std::move(source);
    CHECK(*target.Get(at(1))->get() == 5 && !target.Contains(at(2)));
    // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
    CHECK(source.Size() == 0 && source.begin() == source.end() && !source.Insert(at(1), nullptr));
}

TEST(a_packed_type_in_a_world_converts_to_std_span) {
    using T = Plain<Layout::Packed>;
    World world;
    CHECK(world.spawn(T{1}) && world.emplace<T>(world.create(), 2));
    const std::span<T> values = world.getSparseSet<T>().values();
    CHECK(values.size() == 2 && values[1].value() == 2);
}
