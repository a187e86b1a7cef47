// A game written the obvious way: factories that create and then emplace, loops made on the spot,
// and changes from inside those loops.
#pragma once

#include "workloads/engine_components.hpp"

namespace bench::engine {

// Of every 32 entities, one is a speaker, three are markers, twelve are props, eight are carts and
// eight are people. Sparks come and go beside them.
template <class World>
class Town {
public:
    using Entity = typename World::Entity;

    explicit Town(std::size_t size) : handles(size) {
        world.template declare<Label, Pose, Bounds, Motion, Model, Skeleton, Route, Shield,
                               Lifetime, Speaker, Local, Global>();
    }

    void build() {
        for (Slot slot = 0; slot < handles.size(); ++slot) {
            // The smallest town still has every kind.
            handles[slot] = make(slot, slot < 16 ? slot * 2 : random.below(32));
        }
    }

    __attribute__((noinline)) void frame() {
        world.template each<Pose, const Motion>([](Pose& pose, const Motion& motion) {
            for (std::size_t axis = 0; axis < 3; ++axis) {
                pose.position[axis] += motion.velocity[axis];
            }
        });
        animate();
        walk();
        expire();
        world.template each<Bounds, const Pose>([](Bounds& bounds, const Pose& pose) {
            for (std::size_t axis = 0; axis < 3; ++axis) {
                bounds.least[axis] = pose.position[axis] - pose.scale;
                bounds.most[axis] = pose.position[axis] + pose.scale;
            }
            bounds.sphere[3] = pose.scale * 2;
        });
        listen();
        draw();
        turnOver();
    }

    __attribute__((noinline)) void animate() {
        world.template each<Skeleton, const Motion>([](Skeleton& skeleton, const Motion& motion) {
            skeleton.joints[0] += motion.velocity[0];
            skeleton.joints[1] += motion.mass;
        });
    }

    __attribute__((noinline)) void listen() {
        world.template each<Speaker, const Pose>(
            [](Speaker& speaker, const Pose& pose) { speaker.heardAt = pose.position; });
    }

    template <class T>
    std::size_t count() {
        std::size_t found = 0;
        world.template each<const T>([&found](const T& /*value*/) { ++found; });
        return found;
    }

    std::uint64_t checksum() {
        std::uint64_t sum = drawn + count<Shield>() + (count<Lifetime>() << 20U);
        const auto note = [&sum](std::uint64_t value) { sum += scramble(value); };
        world.template each<const Label, const Pose>([&](const Label& label, const Pose& pose) {
            note(label.text.size() + whole(pose.position[0]));
        });
        world.template each<const Route>([&](const Route& it) { note(it.ahead); });
        world.template each<const Skeleton>([&](const Skeleton& it) { note(whole(it.joints[0])); });
        world.template each<const Speaker>([&](const Speaker& it) { note(whole(it.heardAt[0])); });
        return sum;
    }

    World world;
    std::vector<Entity> handles;

private:
    Entity place(const char* label, Slot slot) {
        const Entity entity = world.create();
        world.emplace(entity, Label{label});
        world.emplace(entity, Pose{{float(slot % 512U), 0, float(slot >> 9U)}});
        world.emplace(entity, Bounds{});
        return entity;
    }

    Entity make(Slot slot, std::uint32_t kind) {
        const Entity entity = place(kind < 24 ? "thing" : "person", slot);
        if (kind == 0) {
            world.emplace(entity, Speaker{});
        } else if (kind >= 4) {
            world.emplace(entity, Model{asset, kind});
        }
        if (kind >= 16) {
            world.emplace(entity, Motion{{float(kind % 3), 0, 1}});
        }
        if (kind >= 24) {
            world.emplace(entity, Skeleton{});
            world.emplace(entity, Route{{anyone(), anyone()}, slot});
        }
        return entity;
    }

    Slot anyone() { return random.below(handles.size()); }

    // Looks at another entity, and now and then gives its own a component.
    void walk() {
        world.template edit<Route, const Pose>([&](Entity entity, Route& route, const Pose& pose) {
            const Entity stop = handles[route.stops[++route.steps / 16 % 2]];
            if (const Pose* there = world.template find<Pose>(stop)) {
                route.ahead += there->position[0] > pose.position[0] ? 1U : 0U;
            }
            if (route.steps % 40 == 0) {
                world.emplace(entity, Shield{});
            }
        });
    }

    void expire() {
        world.template edit<Shield>([&](Entity entity, Shield& shield) {
            if (--shield.framesLeft == 0) {
                world.template remove<Shield>(entity);
            }
        });
        world.template edit<Lifetime>([&](Entity entity, Lifetime& lifetime) {
            if (--lifetime.framesLeft == 0) {
                world.destroy(entity);
            }
        });
    }

    void draw() {
        std::uint64_t sum = 0;
        world.template each<const Model, const Bounds>([&](const Model& model, const Bounds& box) {
            sum += box.most[0] > 100 ? model.layer : 1;
        });
        drawn += sum;
    }

    // For each 256 residents a spark flies, and for each 512 one is replaced.
    void turnOver() {
        for (due += handles.size(); due >= 256; due -= 256) {
            const Entity spark = place("spark", anyone());
            world.emplace(spark, Motion{{1, 1, 0}});
            world.emplace(spark, Lifetime{4 + static_cast<int>(random.below(12))});
            if (++sparks % 2 == 0) {
                const Slot slot = anyone();
                world.destroy(handles[slot]);
                handles[slot] = make(slot, random.below(32));
            }
        }
    }

    std::shared_ptr<const Asset> asset = std::make_shared<Asset>();
    Random random{11};
    std::size_t due = 0;
    std::size_t sparks = 0;
    std::uint64_t drawn = 0;
};

} // namespace bench::engine
