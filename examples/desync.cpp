// Two peers should stay in step, and do not. The checksums after each system name the system, and
// `diff` names the field.
#define TESSERA_STRICT 1
#include <tessera.hpp>

#include <cstdio>
#include <map>
#include <string>

using tessera::World;

struct Trader {
    int gold = 100;
    std::map<std::string, int> stock{{"iron", 5}, {"wool", 5}};
};
TESSERA_FIELDS(Trader, gold, stock);

namespace {

// The fault: a setting of one machine has found its way into the simulation.
World makePeer(int graphicsQuality) {
    World world;
    world.registerComponent<Trader>("Trader").throwIfFailed();
    static_cast<void>(world.spawn(Trader{}));
    static_cast<void>(world.spawn(Trader{60}));
    world.addSystem<Trader>({"wages", 1}, [](Trader& trader) { trader.gold -= 10; })
        .throwIfFailed();
    world
        .addSystem<Trader>({"spoilage", 2},
                           [graphicsQuality](Trader& trader) {
                               trader.stock["wool"] -= trader.gold < 40 ? graphicsQuality : 0;
                           })
        .throwIfFailed();
    world.addSystem<Trader>({"market", 3}, [](Trader& trader) { trader.gold += 1; })
        .throwIfFailed();
    return world;
}

} // namespace

int main() {
    World ours = makePeer(1);
    World theirs = makePeer(2);
    ours.recordChecksums().throwIfFailed();
    theirs.recordChecksums().throwIfFailed();

    int frame = 0;
    for (; frame < 100 && ours.checksum() == theirs.checksum(); ++frame) {
        ours.update(1).throwIfFailed();
        theirs.update(1).throwIfFailed();
    }
    std::printf("the checksums differ after frame %d\n", frame);

    // Real peers would send each other these lists, and then a save.
    const auto mine = ours.systemChecksums();
    const auto other = theirs.systemChecksums();
    for (std::size_t at = 0; at < mine.size() && at < other.size(); ++at) {
        if (mine[at].checksum != other[at].checksum) {
            std::printf("first in system %s\n", mine[at].system);
            break;
        }
    }
    for (const tessera::Difference& it : tessera::diff(ours, theirs)) {
        std::printf("entity %u, %s %s: %s here, %s there\n", it.entity.index(), it.type.c_str(),
                    it.field.c_str(), it.before.c_str(), it.after.c_str());
    }
}
