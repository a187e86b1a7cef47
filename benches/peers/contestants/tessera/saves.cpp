#include "workloads/saves.hpp"
#include "contestants/tessera/adapter.hpp"

#include <optional>

namespace bench {
namespace {

struct SavedWorld : TesseraWorld {
    SavedWorld() {
        world.registerComponent<Position>("Position");
        world.registerComponent<Velocity>("Velocity");
        world.registerComponent<Health>("Health");
        world.registerComponent<Damage>("Damage");
        world.registerComponent<Sprite>("Sprite");
    }

    void disturb() { world.each<Position>(Nudge{}); }
};

struct SnapshotKeeper {
    std::optional<tessera::Snapshot> snapshot;

    void keep(SavedWorld& saved) {
        if (snapshot) {
            saved.world.snapshot(*snapshot);
        } else {
            snapshot.emplace(saved.world.snapshot());
        }
    }

    void bringBack(SavedWorld& saved) { saved.world.restore(snapshot.value()); }
};

struct StreamKeeper {
    RewoundStream stream;

    void keep(SavedWorld& saved) {
        require(static_cast<bool>(saved.world.save(stream.forWriting())), "save with Tessera");
    }

    void bringBack(SavedWorld& saved) {
        require(static_cast<bool>(saved.world.load(stream.forReading())), "load with Tessera");
    }
};

const Entries entries([] {
    enter<CopyTrial<SavedWorld, SnapshotKeeper, Way::Out>>("snapshot", tesseraEach);
    enter<CopyTrial<SavedWorld, SnapshotKeeper, Way::Back>>("restore", tesseraEach);
    enter<CopyTrial<SavedWorld, StreamKeeper, Way::Out>>("save", tesseraEach);
    enter<CopyTrial<SavedWorld, StreamKeeper, Way::Back>>("load", tesseraEach);
    enterScaled<SavedWorld, SnapshotKeeper, Way::Out>("snapshot-growth");
    enterScaled<SavedWorld, SnapshotKeeper, Way::Back>("restore-growth");
    enterScaled<SavedWorld, StreamKeeper, Way::Out>("save-growth");
    enterScaled<SavedWorld, StreamKeeper, Way::Back>("load-growth");
    enterScaled<SavedWorld, SnapshotKeeper, Way::Out>("memory-snapshot-growth");
    enterScaled<SavedWorld, StreamKeeper, Way::Out>("memory-save-growth");
});

} // namespace
} // namespace bench
