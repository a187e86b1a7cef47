// eachWithParent and parent, with bodies that change the world.
// test-variant: no_view -DTESSERA_NO_VIEW
#include <functional>
#include <sstream>
#include <vector>

#include "world_values.hpp"

namespace {

struct Node {
    int number;
};
struct Extra {
    int number;
};
struct Marked {};

/// Each visit's number, and its parent's or else zero.
using Visits = std::vector<std::pair<int, int>>;

/// Entity `at[n]` has Node{n}. 5 has the children 3 and 1, 3 has 2, and 4 and 6 have no links.
struct Scene {
    HostMemory memory;
    World world{memory.options()};
    Entity at[7];

    Scene() {
        CHECK(world.registerComponent<Node>("Node"));
        for (int number = 1; number <= 6; ++number) {
            at[number] = world.spawn(Node{number});
        }
        CHECK(world.setParent(at[3], at[5]) && world.setParent(at[1], at[5]));
        CHECK(world.setParent(at[2], at[3]));
    }

    /// Calls `change` during the visit of node `during`.
    template <class Lead = Node, class... Filters>
    Visits visits(int during = 0, const std::function<void()>& change = {}) {
        Visits seen;
        CHECK(world.eachWithParent<Lead, Filters...>(
            [&](Entity entity, const Node* parent, Node& node) {
                CHECK(&node == world.get<Node>(entity));
                CHECK(!parent || parent == world.get<Node>(world.parent(entity)));
                seen.emplace_back(node.number, parent ? parent->number : 0);
                if (node.number == during) {
                    change();
                }
            }));
        return seen;
    }

    /// What plain calls say that a loop must visit.
    Visits expected() const {
        Visits seen;
        const auto number = [&](Entity entity) {
            return world.isEnabled<Node>(entity) ? world.get<Node>(entity)->number : 0;
        };
        world.each<Node>([&](Entity entity, const Node& node) {
            if (!world.parent(entity) && !world.firstChild(entity)) {
                seen.emplace_back(node.number, 0);
            }
        });
        world.eachParentsFirst({}, [&](Entity entity) {
            if (number(entity) != 0) {
                seen.emplace_back(number(entity), number(world.parent(entity)));
            }
        });
        return seen;
    }
};

Visits untouched() {
    return {{4, 0}, {6, 0}, {5, 0}, {3, 5}, {2, 3}, {1, 5}};
}

/// The visits that follow a change made during that of the root.
Visits after(const std::function<bool(World&, Entity*)>& change) {
    Scene scene;
    CHECK(scene.visits() == untouched());
    const Visits seen = scene.visits(5, [&] { CHECK(change(scene.world, scene.at)); });
    CHECK(seen.size() >= 3 && scene.visits() == scene.expected() && scene.world.validate());
    return {seen.begin() + 3, seen.end()};
}

} // namespace

TEST(lone_entities_come_first_and_then_each_after_its_parent) {
    Scene scene;
    CHECK(scene.visits() == untouched() && scene.visits() == untouched());
    CHECK(scene.expected() == untouched());
}

TEST(a_parent_whose_component_is_missing_or_disabled_gives_null) {
    Scene scene;
    CHECK(scene.world.disable<Node>(scene.at[5]));
    CHECK(scene.visits() == Visits{{4, 0}, {6, 0}, {3, 0}, {2, 3}, {1, 0}});
    CHECK(scene.visits<tessera::IncludeDisabled<Node>>() == untouched());
    CHECK(scene.world.remove<Node>(scene.at[3]));
    CHECK(scene.visits() == Visits{{4, 0}, {6, 0}, {2, 0}, {1, 0}});
}

TEST(other_terms_filter_the_entity_and_not_its_parent) {
    Scene scene;
    CHECK(scene.visits<Node, tessera::With<Marked>>().empty());
    CHECK(scene.world.emplace<Marked>(scene.at[3]) && scene.world.emplace<Extra>(scene.at[2], 20));
    CHECK(scene.visits<Node, tessera::With<Marked>>() == Visits{{3, 5}});
    CHECK(scene.visits<Node, tessera::Without<Marked>>() ==
          Visits{{4, 0}, {6, 0}, {5, 0}, {2, 3}, {1, 5}});
    std::vector<int> extras;
    CHECK(scene.world.eachWithParent<Node, tessera::Optional<Extra>>(
        [&](const Node*, Node&, Extra* extra) { extras.push_back(extra ? extra->number : 0); }));
    CHECK(extras == std::vector<int>{0, 0, 0, 0, 20, 0});
}

TEST(a_body_stops_the_loop_and_a_const_world_keeps_nothing) {
    Scene scene;
    const std::size_t before = scene.world.memoryUse();
    int visits = 0;
    CHECK(std::as_const(scene.world).eachWithParent<Node>([&](const Node* parent, auto& node) {
        static_assert(std::is_same_v<decltype(node), const Node&>);
        ++visits;
        return parent == nullptr;
    }));
    CHECK(visits == 4 && scene.world.memoryUse() == before);
}

TEST(a_body_may_change_components_and_entities) {
    CHECK(after([](World& w, Entity* at) { return w.destroy(at[3]); }) == Visits{{1, 5}});
    CHECK(after([](World& w, Entity* at) { return w.destroy(at[5]); }).empty());
    CHECK(after([](World& w, Entity*) { return w.clear(); }).empty());
    const Visits without3{{2, 0}, {1, 5}};
    CHECK(after([](World& w, Entity* at) { return w.remove<Node>(at[3]); }) == without3);
    CHECK(after([](World& w, Entity* at) { return w.disable<Node>(at[3]); }) == without3);
    CHECK(after([](World& w, Entity* at) {
              return w.remove<Node>(at[3]) && w.emplace<Node>(at[3], 9);
          }) == Visits{{9, 5}, {2, 9}, {1, 5}});
    CHECK(after([](World& w, Entity* at) {
              return w.destroy(at[1]) && w.setParent(w.spawn(Node{7}), at[5]);
          }) == Visits{{3, 5}, {2, 3}});
    CHECK(after([](World& w, Entity*) { return w.shrink(); }) == Visits{{3, 5}, {2, 3}, {1, 5}});
}

TEST(a_body_that_changes_links_keeps_the_order_and_sees_the_new_parents) {
    CHECK(after([](World& w, Entity* at) { return w.setParent(at[3], at[1]); }) ==
          Visits{{3, 1}, {2, 3}, {1, 5}});
    CHECK(after([](World& w, Entity* at) { return w.setParent(at[2], {}); }) ==
          Visits{{3, 5}, {2, 0}, {1, 5}});
    CHECK(after([](World& w, Entity* at) { return w.setParent(at[1], at[5], at[3]); }) ==
          Visits{{3, 5}, {2, 3}, {1, 5}});
}

TEST(a_restore_in_the_body_ends_the_loop) {
    CHECK(after([](World& w, Entity*) { return bool(w.restore(w.snapshot())); }).empty());
}

TEST(a_nested_loop_has_an_order_of_its_own) {
    Scene scene;
    const Visits outer = scene.visits(5, [&] {
        CHECK(scene.visits() == untouched());
        CHECK(scene.world.setParent(scene.at[3], scene.at[1]));
        CHECK(scene.visits() == Visits{{4, 0}, {6, 0}, {5, 0}, {1, 5}, {3, 1}, {2, 3}});
    });
    CHECK(outer == Visits{{4, 0}, {6, 0}, {5, 0}, {3, 1}, {2, 3}, {1, 5}});
}

TEST(packed_values_are_found_again_after_they_move) {
    using T = Owner<Layout::Packed>;
    World world;
    std::vector<Entity> chain(1);
    for (int number = 1; number <= 50; ++number) {
        const Entity parent = chain.back();
        chain.push_back(world.spawn(T(number)));
        CHECK(world.setParent(chain.back(), parent));
    }
    int visits = 0;
    CHECK(world.eachWithParent<T>([&](const T* parent, T& own) {
        CHECK((parent ? parent->value() : 0) == visits && own.value() == visits + 1);
        ++visits;
        CHECK(world.spawn(T(-visits)) &&
              world.sort<T>([](const T& a, const T& b) { return a.value() < b.value(); }));
    }));
    CHECK(visits == 50);
}

TEST(without_memory_the_loop_visits_all_or_nothing) {
    for (long allowance = 0; allowance < 20; ++allowance) {
        Scene scene;
        int visits = 0;
        scene.memory.allowance = allowance;
        const bool ran = scene.world.eachWithParent<Node>([&](const Node*, Node&) { ++visits; });
        CHECK(visits == (ran ? 6 : 0) && (allowance != 0 || !ran) && (allowance != 19 || ran));
        scene.memory.allowance = -1;
        CHECK(scene.visits() == untouched() && scene.world.memoryUse() == scene.memory.liveBytes);
    }
}

TEST(kept_rows_and_parent_follow_every_change) {
    Scene scene;
    World& world = scene.world;
    const Entity* at = scene.at;
    const auto agreesAfter = [&](const auto& changed) {
        for (const Entity entity : scene.at) {
            tsr_entity parent = TSR_NULL_ENTITY;
            tsr_world_parent(world.native(), entity.bits(), &parent);
            CHECK(world.parent(entity) == Entity(parent));
        }
        return bool(changed) && scene.visits() == scene.expected();
    };
    std::stringstream file;
    const tessera::Snapshot snapshot = world.snapshot();
    CHECK(agreesAfter(world.save(file)));
    CHECK(agreesAfter(world.setParent(at[1], at[5], at[3])));
    CHECK(agreesAfter(world.setParent(at[4], at[2])) && world.parent(at[4]) == at[2]);
    CHECK(agreesAfter(world.setParent(at[3], {})) && !world.parent(at[3]));
    CHECK(agreesAfter(world.disable<Node>(at[3])) && agreesAfter(world.enable<Node>(at[3])));
    CHECK(agreesAfter(world.remove<Node>(at[2])) && agreesAfter(world.emplace<Node>(at[2], 8)));
    CHECK(agreesAfter(world.destroy(at[2])) && agreesAfter(world.shrink()));
    CHECK(agreesAfter(world.setParent(world.spawn(Node{7}), at[6])) && !world.parent(at[2]));
    CHECK(agreesAfter(world.restore(snapshot)) && scene.visits() == untouched());
    CHECK(agreesAfter(world.setParent(at[5], at[6])) && agreesAfter(world.restore(snapshot)));
    CHECK(agreesAfter(world.setParent(at[6], at[4])) && agreesAfter(world.load(file)));
    CHECK(scene.visits() == untouched());
    CHECK(agreesAfter(world.clear()) && agreesAfter(world.shrink()) && scene.visits().empty());
}

TEST(lone_entities_come_and_go_beside_kept_trees) {
    Scene scene;
    World& world = scene.world;
    const auto agreesAfter = [&](bool changed) {
        return changed && scene.visits() == scene.expected();
    };
    std::vector<Entity> lone;
    CHECK(agreesAfter(true));
    for (int number = 7; number < 40; ++number) {
        lone.push_back(world.create());
        CHECK(agreesAfter(world.emplace<Node>(lone.back(), number) != nullptr));
    }
    for (const Entity entity : lone) {
        CHECK(agreesAfter(world.destroy(entity)));
    }
    CHECK(scene.visits() == untouched());

    // The newest entity gets its link first, and then its component.
    const Entity late = world.create();
    CHECK(agreesAfter(world.setParent(late, scene.at[3])));
    CHECK(agreesAfter(world.emplace<Node>(late, 9) != nullptr) && scene.visits().size() == 7);
}

TEST(children_are_ordered_and_go_with_their_parent) {
    World world;
    const Entity leaf = world.create(), b = world.create(), a = world.create();
    const Entity root = world.create();
    CHECK(world.setParent(b, root) && world.setParent(a, root, b) && world.setParent(leaf, b));
    CHECK(world.children(root) == std::vector{a, b} && world.parent(a) == root);
    CHECK(world.firstChild(root) == a && world.nextSibling(a) == b && !world.nextSibling(b));
    CHECK(!world.setParent(root, leaf) && !world.setParent(root, root) && world.setParent(leaf, a));
    std::vector<Entity> seen;
    world.eachParentsFirst({}, [&](Entity entity) { seen.push_back(entity); });
    CHECK(std::exchange(seen, {}) == std::vector{root, a, leaf, b});
    world.eachParentsFirst(root, [&](Entity entity) {
        seen.push_back(entity);
        CHECK(entity != a || world.destroy(a));
    });
    CHECK(seen == std::vector{root, a, b} && !world.isValid(leaf));
    CHECK(world.setParent(b, {}) && world.destroy(root) && world.isValid(b) && !world.parent(b));
}

TEST(a_chain_a_million_deep_is_walked_and_destroyed) {
    World world;
    std::vector<Entity> chain(1000000);
    CHECK(world.create(chain.data(), chain.size()));
    for (std::size_t at = 1; at < chain.size(); ++at) {
        CHECK(world.setParent(chain[at], chain[at - 1]));
    }
    std::size_t depth = 0;
    world.eachParentsFirst(chain[0], [&](Entity entity) { return entity == chain[depth++]; });
    CHECK(depth == chain.size() && !world.setParent(chain[0], chain.back()));
    CHECK(world.destroy(chain[0]) && world.entityCount() == 0);
}
