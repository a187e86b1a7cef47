#include "workloads/engine.hpp"

#include <entt/entity/registry.hpp>

namespace bench::engine {
namespace {

// EnTT has no hierarchy, so each child names its parent, and the children are sorted by depth.
struct Child {
    entt::entity parent;
    std::uint32_t depth;
};

class Adapter {
public:
    using Entity = entt::entity;

    template <class... Ts>
    void declare() {}
    Entity create() { return registry.create(); }
    void destroy(Entity e) { registry.destroy(e); }
    template <class T>
    void emplace(Entity e, T value) {
        registry.emplace<T>(e, std::move(value));
    }
    template <class T>
    void remove(Entity e) {
        registry.erase<T>(e);
    }
    template <class T>
    const T* find(Entity e) {
        return registry.try_get<T>(e);
    }
    template <class... Ts, class Body>
    void each(Body body) {
        registry.view<Ts...>().each(body);
    }
    template <class... Ts, class Body>
    void edit(Body body) {
        registry.view<Ts...>().each(body);
    }

    void setParent(Entity child, Entity parent) {
        const Child* above = find<Child>(parent);
        emplace(child, Child{parent, above != nullptr ? above->depth + 1 : 1});
        isSorted = false;
    }
    void propagate() {
        if (!std::exchange(isSorted, true)) {
            registry.sort<Child>([](const Child& a, const Child& b) {
                return std::pair(a.depth, a.parent) < std::pair(b.depth, b.parent);
            });
        }
        const auto view = registry.view<Global, const Local>();
        registry.view<const Child>().each([&view](Entity entity, const Child& child) {
            Follow{}(view.get<Global>(child.parent), view.get<Global>(entity),
                     view.get<Local>(entity));
        });
    }

private:
    entt::registry registry;
    bool isSorted = true;
};

const Entries entries([] { enterAll<Adapter>({"EnTT", Side::Peer}); });

} // namespace
} // namespace bench::engine
