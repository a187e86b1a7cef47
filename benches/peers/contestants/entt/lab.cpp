#include "workloads/lab.hpp"
#include "contestants/entt/adapter.hpp"

namespace bench {
namespace {

// The nearest that EnTT has to a registry of one type.
struct StorageFace {
    entt::storage<Position> storage;

    void store(Slot slot) { storage.emplace(entt::entity{slot}, Position::of(slot)); }
    bool holds(Slot slot) const { return storage.contains(entt::entity{slot}); }
    const Position& read(Slot slot) const { return storage.get(entt::entity{slot}); }
};

const Entries entries([] { enterTinyRegistries<StorageFace>(enttPlain); });

} // namespace
} // namespace bench
