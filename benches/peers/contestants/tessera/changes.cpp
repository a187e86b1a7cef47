#include "workloads/changes.hpp"
#include "contestants/tessera/adapter.hpp"

namespace bench {

struct ComparedPosition {
    float x, y, z;
};

} // namespace bench

template <>
struct tessera::ComponentTraits<bench::ComparedPosition> {
    static constexpr bool compareChanges = true;
};

namespace bench {
namespace {

struct SettingWorld : TesseraWorld {
    template <class T>
    BENCH_INLINE void set(Entity e, const T& value) {
        world.set<T>(e, value);
    }
};

// Another type has a reader of each kind, and an observer.
struct PartlyWatchedWorld : SettingWorld {
    tessera::Query<tessera::Changed<const Light>> changed =
        world.query<tessera::Changed<const Light>>();
    tessera::Removals removed = world.removals<Light>();
    tessera::Observer observer = world.onUpdate<Light>([](Entity /*entity*/, Light& /*light*/) {});
};

struct ObservedWorld : TesseraWorld {
    std::uint64_t heard = 0;

    ObservedWorld() {
        world.onAdd<Burning>([this](Entity /*entity*/, Burning& /*burning*/) { ++heard; });
        world.onRemove<Burning>([this](Entity /*entity*/, Burning& /*burning*/) { ++heard; });
    }
};

template <class Term>
class Watcher {
public:
    explicit Watcher(TesseraWorld& owner) : world(&owner.world), query(world->query<Term>()) {}

    template <class Change>
    BENCH_INLINE void patch(tessera::Entity entity, Change change) {
        world->patch<Position>(entity, change);
    }

    template <class Body>
    BENCH_INLINE void each(Body body) {
        query.each(body);
    }

private:
    tessera::World* world;
    tessera::Query<Term> query;
};

using ChangeWatcher = Watcher<tessera::Changed<const Position>>;

class Comparer {
public:
    explicit Comparer(std::size_t size) {
        for (Slot slot = 0; slot < size; ++slot) {
            const Position at = Position::of(slot);
            newest = world.spawn(ComparedPosition{at.x, at.y, at.z});
        }
        count();
    }

    std::size_t count() {
        std::size_t found = 0;
        changed.each([&found](const ComparedPosition& /*value*/) { ++found; });
        return found;
    }

    ComparedPosition& last() { return world.at<ComparedPosition>(newest); }

private:
    tessera::World world;
    tessera::Query<tessera::Changed<const ComparedPosition>> changed =
        world.query<tessera::Changed<const ComparedPosition>>();
    tessera::Entity newest;
};

class View {
public:
    explicit View(TesseraWorld& owner) : query(owner.world.query<Position, const Velocity>()) {}

    void move() {
        for (const tessera::Entity entity : query.entities()) {
            Move{}(query.at<Position>(entity), query.at<Velocity>(entity));
        }
    }

private:
    tessera::Query<Position, const Velocity> query;
};

const Entries entries([] {
    enter<ChangeTrial<TesseraWorld, ChangeWatcher, 10>>("changes-read", tesseraEach);
    enter<ChangeTrial<TesseraWorld, ChangeWatcher, 0>>("changes-none", tesseraEach);
    enter<ChangeTrial<TesseraWorld, Watcher<const Position>, 0>>(
        "changes-none", {"the full loop", Side::Reference});
    enter<ComparisonTrial<Comparer>>("changes-compared", tesseraEach);
    enter<SetTrial<PartlyWatchedWorld>>("changes-unused", tesseraEach);
    enter<SetTrial<SettingWorld>>("changes-unused", {"no readers", Side::Reference});
    enter<SetTrial<SettingWorld>>("set", tesseraEach);
    enter<ObservedTrial<ObservedWorld>>("observed", tesseraEach);
    enter<ViewTrial<TesseraWorld, View>>("view-at", tesseraEach);
});

} // namespace
} // namespace bench
