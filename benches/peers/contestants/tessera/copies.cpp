#include "contestants/tessera/stage.hpp"

namespace bench::scene {
namespace {

template <bool across>
struct PrefabStage : TesseraStage {
    TesseraStage other;

    TesseraStage& library() { return across ? other : *this; }

    Entity createPrefab(Entity parent) {
        const Entity made = library().create();
        library().world.setParent(made, parent);
        return made;
    }
    void instantiate(Entity root) {
        require(static_cast<bool>(world.instantiate(library().world, root)), "instantiate");
    }
    void dropPrefab(Entity root) { library().world.destroy(root); }
};

// Two worlds that were built alike. A quarter of their entities are children.
class PairTrial : public Trial {
public:
    explicit PairTrial(std::size_t size) : handles(size) {
        for (TesseraStage* stage : {&first, &second}) {
            for (Slot slot = 0; slot < size; ++slot) {
                handles[slot] = stage->create();
                furnish(*stage, handles[slot], slot);
                if (slot % 4 == 3) {
                    stage->world.setParent(handles[slot], handles[slot - 3]);
                }
            }
        }
    }

    void prepare() override {
        for (std::size_t at = 0; at < changes; ++at) {
            first.world.at<Transform>(handles[at * handles.size() / changes]).z += 1;
        }
    }

    std::size_t operations() const override { return handles.size(); }

protected:
    static constexpr std::size_t changes = 10;
    TesseraStage first;
    TesseraStage second;
    std::vector<tessera::Entity> handles;
};

struct CopyFromTrial : PairTrial {
    using PairTrial::PairTrial;

    void run() override { require(static_cast<bool>(second.world.copyFrom(first.world)), "copy"); }
    std::uint64_t checksum() override { return checksumOf(second); }
};

struct SnapshotTrial : PairTrial {
    using PairTrial::PairTrial;
    tessera::Snapshot snapshot;

    void run() override { first.world.snapshot(snapshot); }
    std::uint64_t checksum() override {
        prepare();
        first.world.restore(snapshot);
        return checksumOf(first);
    }
};

struct DiffTrial : PairTrial {
    using PairTrial::PairTrial;

    void run() override {
        require(tessera::diff(first.world, second.world).size() == changes, "find the changes");
    }
    std::uint64_t checksum() override { return checksumOf(first); }
};

struct ChecksumTrial : PairTrial {
    using PairTrial::PairTrial;

    void run() override { require(first.world.checksum().value() != 0, "take a checksum"); }
    std::uint64_t checksum() override { return checksumOf(first); }
};

const Entries entries([] {
    enter<InstantiateTrial<PrefabStage<false>>>("instantiate", tesseraEach);
    enter<InstantiateTrial<PrefabStage<true>>>("instantiate-across", tesseraEach);
    enter<CopyFromTrial>("copy-from", tesseraEach);
    enter<SnapshotTrial>("copy-from", {"a snapshot", Side::Reference});
    enter<DiffTrial>("diff", tesseraEach);
    enter<ChecksumTrial>("diff", {"a checksum", Side::Reference});
});

} // namespace
} // namespace bench::scene
