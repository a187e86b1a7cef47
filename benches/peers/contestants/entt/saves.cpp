#include "workloads/saves.hpp"
#include "contestants/entt/adapter.hpp"

#include <entt/entity/snapshot.hpp>

namespace bench {
namespace {

struct SavedWorld : EnttRegistryWorld {
    void disturb() { registry.view<Position>().each(Nudge{}); }
};

struct StreamKeeper {
    RewoundStream stream;

    void keep(SavedWorld& world) {
        std::ostream& out = stream.forWriting();
        transfer(entt::snapshot{world.registry}, [&out](const auto& value) {
            out.write(reinterpret_cast<const char*>(&value), sizeof value);
        });
        require(out.good(), "save with EnTT");
    }

    // The loader needs an empty registry, so dropping the old one is part of a load.
    void bringBack(SavedWorld& world) {
        std::istream& in = stream.forReading();
        world.registry = entt::registry{};
        transfer(entt::snapshot_loader{world.registry},
                 [&in](auto& value) { in.read(reinterpret_cast<char*>(&value), sizeof value); });
        require(in.good(), "load with EnTT");
    }

    template <class Snapshot, class Archive>
    static void transfer(Snapshot snapshot, Archive archive) {
        snapshot.template get<entt::entity>(archive)
            .template get<Position>(archive)
            .template get<Velocity>(archive)
            .template get<Health>(archive)
            .template get<Damage>(archive)
            .template get<Sprite>(archive);
    }
};

const Entries entries([] {
    enter<CopyTrial<SavedWorld, StreamKeeper, Way::Out>>("save", enttPlain);
    enter<CopyTrial<SavedWorld, StreamKeeper, Way::Back>>("load", enttPlain);
});

} // namespace
} // namespace bench
