#include "workloads/engine.hpp"

#include <tessera.hpp>

namespace bench::engine {
namespace {

class Adapter {
public:
    using Entity = tessera::Entity;

    template <class... Ts>
    void declare() {}
    Entity create() { return world.create(); }
    void destroy(Entity e) { world.destroy(e); }
    template <class T>
    void emplace(Entity e, T value) {
        world.emplace<T>(e, std::move(value));
    }
    template <class T>
    void remove(Entity e) {
        world.remove<T>(e);
    }
    template <class T>
    const T* find(Entity e) {
        return world.get<T>(e);
    }
    template <class... Ts, class Body>
    void each(Body body) {
        world.each<Ts...>(std::move(body));
    }
    template <class... Ts, class Body>
    void edit(Body body) {
        world.each<Ts...>(std::move(body));
    }

    void setParent(Entity child, Entity parent) { world.setParent(child, parent); }
    void propagate() {
        world.eachWithParent<Global, const Local>(
            [](const Global* parent, Global& own, const Local& local) {
                if (parent != nullptr) {
                    Follow{}(*parent, own, local);
                }
            });
    }

private:
    tessera::World world;
};

const Entries entries([] { enterAll<Adapter>(tesseraEach); });

} // namespace
} // namespace bench::engine
