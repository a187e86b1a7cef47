#include "workloads/changes.hpp"
#include "contestants/flecs/adapter.hpp"

namespace bench {
namespace {

// flecs knows which tables have changed, and not which of their values.
class TableWatcher {
public:
    explicit TableWatcher(FlecsWorld& owner)
        : world(owner.world.c_ptr()),
          query(owner.world.query_builder<const Position>().detect_changes().build()) {}

    template <class Change>
    BENCH_INLINE void patch(flecs::entity_t id, Change change) {
        const flecs::entity entity(world, id);
        change(entity.get_mut<Position>());
        entity.modified<Position>();
    }

    template <class Body>
    BENCH_INLINE void each(Body body) {
        query.run([body](flecs::iter& it) {
            while (it.next()) {
                if (it.changed()) {
                    visitArrays(body, it.count(), &it.field<const Position>(0)[0]);
                }
            }
        });
    }

private:
    flecs::world_t* world;
    flecs::query<const Position> query;
};

const Entries entries([] {
    enter<ChangeTrial<FlecsWorld, TableWatcher, 10>>("changes-read", flecsPlain);
});

} // namespace
} // namespace bench
