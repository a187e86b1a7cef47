// Terms that could never work, and what TESSERA_STRICT refuses. Outside the guards are the cures.
#define TESSERA_STRICT
#include <string>

#include <tessera.hpp>

using tessera::Changed;

struct Position {
    float x, y;
};

struct Name {
    std::string text;
#ifdef REJECT_comparing_without_equality // "trivially copyable, or has operator=="
#else
    bool operator==(const Name& other) const {
        return text == other.text;
    }
#endif
};
template <>
struct tessera::ComponentTraits<Name> {
    static constexpr bool compareChanges = true;
};

struct Door {
    bool open = false;
#ifdef REJECT_a_misspelt_hook // "nearly matches the hook onRemove()"
    bool OnRemove() {
        return open;
    }
#endif
#ifdef REJECT_a_hook_with_other_parameters // "nearly matches the hook Update(float)"
    void Update() {
        open = true;
    }
#endif
#ifdef REJECT_a_private_hook // "nearly matches the hook Initialize(World*)"
private:
#endif
    void Initialize(tessera::World* /*world*/) {
        open = true;
    }
};

/// Its members are its own business.
struct Widget {
    void update(float /*dt*/) {}
};
template <>
struct tessera::ComponentTraits<Widget> {
    static constexpr bool detectHooks = false;
};

void use(tessera::World& world, tessera::Entity entity) {
    world.spawn(Name{}, Door{}, Widget{});
    auto moved = world.query<Changed<const Position>, tessera::Without<Door>>();
    moved.each([](const Position&) {});
    world.update(1).throwIfFailed();
    static_cast<void>(world.clone(entity, entity));

#ifdef REJECT_an_ignored_outcome // "nodiscard"
    world.update(1);
#endif
#ifdef REJECT_an_ignored_result // "nodiscard"
    world.tryEmplace<Position>(entity);
#endif
#ifdef REJECT_changes_in_a_one_off_loop // "need something that remembers what it has seen"
    world.each<Changed<Position>>([](Position&) {});
#endif
#ifdef REJECT_adds_in_a_one_off_parallel_loop // "need something that remembers what it has seen"
    world.eachParallel<tessera::Added<Position>>([](Position&) {}).throwIfFailed();
#endif
#ifdef REJECT_changes_in_a_tree_loop // "need something that remembers what it has seen"
    world.eachWithParent<Changed<Position>>([](const Position*, Position&) {});
#endif
#ifdef REJECT_optional_changes // "combine neither with each other"
    world.query<tessera::Optional<Changed<Position>>>();
#endif
#ifdef REJECT_a_type_that_the_query_excludes // "only the components that its terms name"
    moved.at<Door>(entity);
#endif
}
