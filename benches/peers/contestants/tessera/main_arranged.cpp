// The scattered loop again, with Position and Velocity packed and put in a common order.
#include "contestants/tessera/adapter.hpp"
#include "workloads/loops.hpp"

namespace bench {
template <class T>
struct Packed : T {};
} // namespace bench

template <class T>
struct tessera::ComponentTraits<bench::Packed<T>> {
    static constexpr tessera::Layout layout = tessera::Layout::Packed;
};

namespace bench {
namespace {

struct PackingWorld : TesseraWorld {
    template <class T>
    void add(Entity entity, const T& value) {
        if constexpr (std::is_same_v<T, Position> || std::is_same_v<T, Velocity>) {
            TesseraWorld::add(entity, Packed<T>{value});
        } else {
            TesseraWorld::add(entity, value);
        }
    }
};

template <template <Owns, class...> class Loop>
class ArrangedTrial
    : public LoopTrial<PackingWorld, Loop, Move, Packed<Position>, const Packed<Velocity>> {
public:
    explicit ArrangedTrial(std::size_t size) : ArrangedTrial::LoopTrial(size) {
        this->population.template fill<Build::Scattered>();
        tessera::World& world = this->population.world.world;
        require(world.arrange<Packed<Position>, Packed<Velocity>>(), "arrange");
    }
};

const Entries entries([] {
    enter<ArrangedTrial<TesseraEach>>("loop-arranged", tesseraEach);
    enter<ArrangedTrial<TesseraEachRun>>("loop-arranged", tesseraEachRun);
});

} // namespace
} // namespace bench
