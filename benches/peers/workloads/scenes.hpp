// An editor's work: placing a prefab, and a scene as JSON.
//
// A `Stage` is a world that knows these types, with Entity, add(e, value), each<T>(body) and
// linkCount().
//   For prefabs:  library(), which holds them, createPrefab(parent), instantiate(e), dropPrefab(e).
//   For JSON:     Text, create(), save(text) and load(text).
#pragma once

#include "workloads/data.hpp"

namespace bench::scene {

// Eighths are exact in any library's text.
struct Transform {
    static constexpr std::size_t id = 0;
    float x, y, z;
    static Transform of(Slot s) { return {float(s & 1023U) / 8, float(s >> 10U) + 0.5F, -1.25F}; }
};

struct Stats {
    static constexpr std::size_t id = 1;
    int health, armour;
    static Stats of(Slot s) { return {int(s & 63U) + 1, 100}; }
};

struct Image {
    static constexpr std::size_t id = 2;
    float width, height;
    std::uint32_t texture, frame;
    static Image of(Slot s) { return {0.75F, 2, s, 0}; }
};

inline constexpr std::size_t prefabSize = 20;

// Everybody has a Transform, a half have an Image, and a third have Stats.
template <class Stage>
void furnish(Stage& stage, typename Stage::Entity entity, Slot slot) {
    stage.add(entity, Transform::of(slot));
    if (slot % 2 == 0) {
        stage.add(entity, Image::of(slot));
    }
    if (slot % 3 == 0) {
        stage.add(entity, Stats::of(slot));
    }
}

template <class Stage>
std::uint64_t checksumOf(Stage& stage) {
    std::uint64_t sum = stage.linkCount();
    stage.template each<Transform>([&](const Transform& value) { sum += digest(0, value); });
    stage.template each<Stats>([&](const Stats& value) { sum += digest(0, value); });
    stage.template each<Image>([&](const Image& value) { sum += digest(0, value); });
    return sum;
}

// Fills a new world with copies of a tree in which each parent has up to four children.
template <class Stage>
class InstantiateTrial : public Trial {
public:
    using Entity = typename Stage::Entity;

    explicit InstantiateTrial(std::size_t size) : copies(size / prefabSize) {}

    void prepare() override {
        stage = std::make_unique<Stage>();
        std::vector<Entity> parts;
        for (Slot slot = 0; slot < prefabSize; ++slot) {
            parts.push_back(stage->createPrefab(slot == 0 ? Entity{} : parts[(slot - 1) / 4]));
            furnish(stage->library(), parts.back(), slot);
        }
        root = parts[0];
    }

    void run() override {
        for (std::size_t copy = 0; copy < copies; ++copy) {
            stage->instantiate(root);
        }
    }

    void release() override { stage.reset(); }
    std::size_t operations() const override { return copies; }

    std::uint64_t checksum() override {
        stage->dropPrefab(root);
        return checksumOf(*stage);
    }

private:
    std::size_t copies;
    std::unique_ptr<Stage> stage;
    Entity root{};
};

enum class Way : std::uint8_t { Save, Load };

// The scene has no links, since flecs makes a table for each parent. A load fills a new world.
template <class Stage, Way way>
class JsonTrial : public Trial {
public:
    explicit JsonTrial(std::size_t entities) : size(entities) {
        for (Slot slot = 0; slot < size; ++slot) {
            furnish(original, original.create(), slot);
        }
        original.save(text);
    }

    void prepare() override { loaded = std::make_unique<Stage>(); }

    void run() override {
        if (way == Way::Save) {
            original.save(text);
        } else {
            loaded->load(text);
        }
    }

    void release() override { loaded.reset(); }
    std::size_t operations() const override { return size; }

    std::uint64_t checksum() override {
        if (way == Way::Save) {
            loaded->load(text);
        }
        const std::uint64_t sum = checksumOf(*loaded);
        require(sum == checksumOf(original), "load the scene that was saved");
        return sum;
    }

protected:
    std::size_t size;
    Stage original;
    typename Stage::Text text;
    std::unique_ptr<Stage> loaded;
};

} // namespace bench::scene
