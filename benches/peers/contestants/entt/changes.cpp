#include "workloads/changes.hpp"
#include "contestants/entt/adapter.hpp"

#include <entt/entity/mixin.hpp>

namespace bench {
namespace {

struct SettingWorld : EnttRegistryWorld {
    template <class T>
    BENCH_INLINE void set(Entity e, const T& value) {
        registry.emplace_or_replace<T>(e, value);
    }
};

struct ObservedWorld : EnttRegistryWorld {
    std::uint64_t heard = 0;

    ObservedWorld() {
        registry.on_construct<Burning>().connect<&ObservedWorld::hear>(*this);
        registry.on_destroy<Burning>().connect<&ObservedWorld::hear>(*this);
    }

    void hear() { ++heard; }
};

class ReactiveWatcher {
public:
    explicit ReactiveWatcher(EnttRegistryWorld& owner)
        : positions(&owner.registry.storage<Position>()),
          changed(&owner.registry.storage<entt::reactive>()) {
        changed->on_construct<Position>().on_update<Position>();
    }

    template <class Change>
    BENCH_INLINE void patch(entt::entity entity, Change change) {
        positions->patch(entity, change);
    }

    template <class Body>
    BENCH_INLINE void each(Body body) {
        for (const entt::entity entity : static_cast<const entt::sparse_set&>(*changed)) {
            body(positions->get(entity));
        }
        changed->clear();
    }

private:
    entt::storage_for_t<Position>* positions;
    entt::storage_for_t<entt::reactive>* changed;
};

// As most programs write it: each patch looks its storage up.
class RegistryWatcher : public ReactiveWatcher {
public:
    explicit RegistryWatcher(EnttRegistryWorld& owner)
        : ReactiveWatcher(owner), registry(&owner.registry) {}

    template <class Change>
    BENCH_INLINE void patch(entt::entity entity, Change change) {
        registry->patch<Position>(entity, change);
    }

private:
    entt::registry* registry;
};

class View {
public:
    explicit View(EnttRegistryWorld& owner) : registry(&owner.registry) {}

    void move() {
        const auto view = registry->view<Position, const Velocity>();
        for (const entt::entity entity : view) {
            Move{}(view.get<Position>(entity), view.get<Velocity>(entity));
        }
    }

private:
    entt::registry* registry;
};

const Entries entries([] {
    enter<ChangeTrial<EnttRegistryWorld, ReactiveWatcher, 10>>("changes-read",
                                                               {"EnTT storage", Side::Peer});
    enter<ChangeTrial<EnttRegistryWorld, RegistryWatcher, 10>>("changes-read", enttRegistry);
    enter<SetTrial<SettingWorld>>("set", enttRegistry);
    enter<ObservedTrial<ObservedWorld>>("observed", enttRegistry);
    enter<ViewTrial<EnttRegistryWorld, View>>("view-at", enttView);
});

} // namespace
} // namespace bench
