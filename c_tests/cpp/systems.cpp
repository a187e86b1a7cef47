// The scheduler: order, intervals, kinds of system, and child classes.
#include <cmath>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "world_values.hpp"

using tessera::Commands;
using tessera::Execution;
using tessera::SystemParameters;

namespace {

struct Position {
    float x;
};
struct Velocity {
    float x;
};
struct Frozen {};

std::string trace;

auto noting(const char* text) {
    return [text] { trace += text; };
}

/// What one update adds to the trace.
std::string frame(World& world, float dt = 1) {
    trace.clear();
    CHECK(world.update(dt));
    return trace;
}

/// Enough for a system to have kept its matches.
void settle(World& world) {
    for (int i = 0; i < 3; ++i) {
        CHECK(world.update(0));
    }
}

} // namespace

TEST(systems_run_by_order_and_then_as_added) {
    World world;
    CHECK(world.addSystem({"c", 5}, noting("c")));
    CHECK(world.addSystem({"z", -1}, noting("z")));
    CHECK(world.addSystem({"b", 5}, noting("b")));
    CHECK(world.addSystem({"a", 0}, noting("a")));
    CHECK(frame(world) == "zacb");
    CHECK(world.removeSystem("c") && world.addSystem({"c", 5}, noting("c")));
    CHECK(frame(world) == "zabc");
    std::string listed;
    for (const tessera::SystemInfo& info : world.systems()) {
        listed += info.name;
    }
    CHECK(listed == "zabc" && world.findSystem("b")->run_count == 2);
}

TEST(a_function_system_takes_any_of_dt_commands_and_entity) {
    World world;
    const Entity moving = world.spawn(Position{0}, Velocity{2});
    const Entity frozen = world.spawn(Position{0}, Velocity{2}, Frozen{});
    world.addSystem<Position, const Velocity, tessera::Without<Frozen>>(
        {"move"}, [](float dt, Position& p, const Velocity& v) { p.x += v.x * dt; });
    world.addSystem<Position>({"plain"}, [](auto& p) { p.x += 10; });
    world.addSystem<tessera::With<Frozen>>({"entity"}, [&](Entity e) { CHECK(e == frozen); });
    world.addSystem<Position, tessera::Optional<Frozen>>(
        {"all"}, [&](float dt, Commands& commands, Entity e, Position&, Frozen* tag) {
            CHECK(dt == 0.5F && (tag != nullptr) == (e == frozen));
            commands.remove<Frozen>(e);
            CHECK(world.has<Frozen>(frozen));
        });
    world.addSystem({"after"}, [&](float dt) { CHECK(dt == 0.5F && !world.has<Frozen>(frozen)); });
    CHECK(world.update(0.5F));
    CHECK(world.get<Position>(moving)->x == 11 && world.get<Position>(frozen)->x == 10);
    CHECK(world.commandTotals().applied == 1 && world.commandTotals().skipped == 1);
}

TEST(systems_are_added_removed_and_paused_from_inside_an_update) {
    World world;
    const auto alive = std::make_shared<int>(7);
    world.addSystem({"first", 1}, noting("1"));
    world.addSystem({"editor", 2}, [&world, alive] {
        CHECK(world.isUpdating());
        CHECK(world.removeSystem("editor") && world.removeSystem("first"));
        CHECK(world.removeSystem("removed") && world.pauseSystem("paused"));
        CHECK(world.addSystem({"early", 0}, noting("e")) &&
              world.addSystem({"editor", 9}, noting("n")));
        trace += std::to_string(*alive);
    });
    world.addSystem({"removed", 3}, noting("r"));
    world.addSystem({"paused", 4}, noting("p"));
    world.addSystem({"last", 5}, noting("5"));
    CHECK(frame(world) == "175" && alive.use_count() == 1 && !world.isUpdating());
    CHECK(frame(world) == "e5n");
}

TEST(bad_names_times_and_nested_updates_are_refused) {
    World world;
    const auto alive = std::make_shared<int>();
    CHECK(world.addSystem({"one"}, noting("1")));
    const tessera::Outcome twice = world.addSystem({"one"}, [alive] {});
    CHECK(twice.status() == Status::DuplicateName && alive.use_count() == 1);
    CHECK_CONTAINS(twice.message(), "\"one\"");
    CHECK(world.addSystem({""}, [] {}).status() == Status::InvalidArgument);
    CHECK(world.removeSystem("two").status() == Status::UnknownName);
    CHECK(world.pauseSystem("two").status() == Status::UnknownName);
    CHECK(world.findSystem(nullptr).status() == Status::NullPointer);
    CHECK(world.addSystem("two").status() == Status::UnknownName);
    for (const float bad : {-1.F, NAN, INFINITY}) {
        CHECK_CONTAINS(world.addSystem({"two", 0, bad}, [] {}).message(), "interval");
        CHECK_CONTAINS(world.update(bad).message(), "dt");
    }
    CHECK(world.addSystem<Position>({"two", 0, 0, Execution::InOrder}, [](Position&) {}).status() ==
          Status::WrongLayout);
    CHECK(trace.empty());
    world.addSystem({"nested"}, [&] { CHECK(world.update(1).status() == Status::Busy); });
    CHECK(frame(world) == "1");
}

TEST(an_exception_ends_the_update_and_later_systems_keep_their_time) {
    World world;
    bool throws = true;
    float given = 0;
    world.addSystem({"thrower"}, [&](Commands& commands) {
        commands.spawn(Owner<Layout::Auto>(1));
        if (throws) {
            throw std::runtime_error("expected");
        }
    });
    world.addSystem({"later"}, [&](float dt) { given = dt; });
    CHECK_THROWS(std::runtime_error, world.update(1));
    CHECK(given == 0 && world.entityCount() == 0 && liveOwners == 0 && !world.isUpdating());
    throws = false;
    CHECK(world.update(2) && given == 3 && world.entityCount() == 1);
}

TEST(a_system_may_change_the_world_whether_or_not_it_has_kept_its_matches) {
    forTypes<Plain<Layout::Auto>, Owner<Layout::Pooled>, Owner<Layout::Packed>>(
        [](World& world, auto named) {
            using T = TYPE_OF(named);
            std::vector<Entity> entities(3000);
            for (std::size_t at = 0; at < entities.size(); ++at) {
                entities[at] = world.spawn(T{static_cast<int>(at)});
            }
            bool churns = false;
            int visits = 0;
            world.addSystem<T>({"churn"}, [&](T& value) {
                const int number = value.value();
                ++visits;
                if (churns && number >= 1000) {
                    CHECK(number % 2 == 0 &&
                          world.destroy(entities[static_cast<std::size_t>(number) + 1]));
                    world.spawn(T{-1});
                }
            });
            settle(world);
            CHECK(visits == 9000);
            churns = true;
            world.update(1);
            CHECK(visits == 11000);
            churns = false;
            settle(world);
            CHECK(visits == 20000);
        });
}

TEST(a_system_is_skipped_only_while_its_type_has_no_components) {
    World world;
    world.addSystem<Position>({"idle"}, [](Position&) { trace += "p"; });
    settle(world);
    CHECK(world.findSystem("idle")->run_count == 0);
    const Entity entity = world.spawn(Position{});
    CHECK(frame(world) == "p");
    settle(world);
    world.disable<Position>(entity);
    CHECK(frame(world).empty());
}

TEST(a_system_that_has_settled_still_heeds_pauses_failures_and_its_own_removal) {
    World world;
    bool throws = false;
    bool leaves = false;
    float given = 0;
    world.spawn(Position{});
    world.addSystem({"thrower"}, [&] {
        if (throws) {
            throw std::runtime_error("expected");
        }
    });
    world.addSystem<Position>(
        {"settled"}, [&, owner = Owner<Layout::Auto>(1)](float dt, Position&) {
            given += dt;
            CHECK((!leaves || world.removeSystem("settled")) && owner.value() == 1);
        });
    settle(world);
    CHECK(world.pauseSystem("settled") && world.update(1) && given == 0);
    CHECK(world.resumeSystem("settled"));
    settle(world);
    throws = true;
    CHECK_THROWS(std::runtime_error, world.update(1));
    throws = false;
    CHECK(world.update(2) && given == 3);
    settle(world);
    leaves = true;
    CHECK(world.update(1) && given == 4 && liveOwners == 0);
}

TEST(a_body_that_returns_false_ends_its_systems_turn) {
    World world;
    int visits = 0;
    for (int i = 0; i < 1000; ++i) {
        world.spawn(Position{});
    }
    world.addSystem<Position>({"two"}, [&](float /*dt*/, Position&) { return ++visits % 2 != 0; });
    settle(world);
    CHECK(visits == 6);
}

namespace {

class Mover : public tessera::BindingSystem<Position, const Velocity> {
public:
    Mover(const SystemParameters& parameters, float scale)
        : BindingSystem(parameters), scale_(scale) {}

    void Initialize() override { matchesAtStart = GetTypeBinding().count(); }
    void Execute() override {
        GetTypeBinding().each(
            [&](Position& p, const Velocity& v) { p.x += v.x * GetDeltaTime() * scale_; });
        GetCommands().spawn(Frozen{});
        lastWorld = &GetWorld();
    }

    std::size_t matchesAtStart = 0;
    World* lastWorld = nullptr;

private:
    float scale_;
};

struct Unready : tessera::SystemBase {
    using SystemBase::SystemBase;

    void Initialize() override { throw std::runtime_error("expected"); }
    void Execute() override { CHECK(false); }

    Owner<Layout::Auto> member{1};
};

} // namespace

TEST(a_class_system_has_its_view_and_follows_a_moved_world) {
    World first;
    const Entity entity = first.spawn(Position{0}, Velocity{1});
    CHECK(first.addSystem<Mover>({std::string("a mover with a long name").c_str(), 0, 2.F}, 10.F));
    World world = std::move(first);
    const Mover* mover = world.getSystem<Mover>("a mover with a long name");
    CHECK(mover != nullptr && mover->matchesAtStart == 1);
    CHECK(world.getSystem<Unready>(mover->GetParameters().name) == nullptr);
    world.update(1);
    world.update(1);
    CHECK(world.get<Position>(entity)->x == 20 && world.count<Frozen>() == 1);
    CHECK(mover->lastWorld == &world);
}

TEST(a_throwing_initialize_undoes_the_add) {
    World world;
    CHECK_THROWS(std::runtime_error, world.addSystem<Unready>({"unready"}));
    CHECK(world.systems().empty() && liveOwners == 0 && world.update(1));
}

namespace {

struct Busy {
    static constexpr float LateUpdateInterval = 2;

    void LateRender() const { trace += "5"; }
    void Render() const { trace += "4"; }
    void LateUpdate(float dt) { trace += dt == 2 ? "3" : "?"; }
    void Update(float /*dt*/) { trace += "2"; }
    void PreUpdate(float /*dt*/) { trace += "1"; }
};

struct Unhooked : Busy {};

struct Sprite {
    char letter;

    static bool SortCompare(const Sprite& a, const Sprite& b) { return a.letter < b.letter; }
    void Render() const { trace += letter; }
};

struct Farewell {
    World* world;

    ~Farewell() { CHECK(world->useComponent<Busy>()); }
};

} // namespace

template <>
struct tessera::ComponentTraits<Unhooked> {
    static constexpr bool detectHooks = false;
};

TEST(default_systems_run_in_phase_order_at_their_intervals) {
    World world;
    world.spawn(Busy{});
    world.spawn(Unhooked{});
    world.addSystem({"between", 1500}, noting("-"));
    CHECK(frame(world) == "12-45");
    CHECK(frame(world) == "123-45");
    const std::string update = std::string(tessera::typeName<Busy>()) + "::Update";
    CHECK(world.removeSystem(update.c_str()) && world.registerComponent<Busy>("Busy"));
    CHECK(frame(world) == "1-45");
}

TEST(a_sorted_type_is_sorted_before_it_is_drawn) {
    World world;
    world.spawn(Sprite{'c'});
    const Entity moved = world.spawn(Sprite{'a'});
    world.spawn(Sprite{'b'});
    world.addSystem<const Sprite>({"ordered", 0, 0, Execution::InOrder},
                                  [](const Sprite& s) { s.Render(); });
    CHECK(frame(world) == "abcabc");
    world.get<Sprite>(moved)->letter = 'z';
    CHECK(world.spawn(Sprite{'d'}) && frame(world) == "bcdzbcdz");
    world.addSystem({"earlier", -1}, [&] { world.spawn(Sprite{'a'}); });
    CHECK(frame(world) == "abcdzabcdz");
}

TEST(a_destructor_may_first_use_a_type_with_default_systems_as_the_world_goes) {
    World world;
    CHECK(world.emplace<Farewell>(world.create(), &world) != nullptr);
}

namespace {

struct Shape {
    int updates = 0;

    Shape() = default;
    Shape(const Shape&) = default;
    Shape& operator=(const Shape&) = default;
    virtual ~Shape() = default;
    virtual char letter() const = 0;
    void Update(float /*dt*/) { ++updates; }
};
struct Label {
    char text[40] = "label";

    Label() = default;
    Label(const Label&) = default;
    Label& operator=(const Label&) = default;
    virtual ~Label() = default;
};
struct Box : Label, Shape {
    char letter() const override { return 'b'; }
};
struct Crate : Box {
    double weight = 1;

    char letter() const override { return 'c'; }
};
struct Ball : Shape {
    char letter() const override { return 'o'; }
};

struct Letters : tessera::ViewSystem<Shape> {
    using ViewSystem::ViewSystem;

    void Execute() override {
        for (auto [entity, shape] : GetTypeView()) {
            CHECK(GetWorld().getAs<Shape>(entity) == &shape);
            trace += shape.letter();
        }
        trace += std::to_string(GetTypeView().count());
    }
};

// The lower link comes first, as it may from another file.
const tessera::RegisterChildClass<Box, Crate> crateIsBox;
const tessera::RegisterChildClass<Shape, Box> boxIsShape;
const tessera::RegisterClass<Velocity> velocityClass("Velocity");
const tessera::RegisterSystem<Letters> lettersSystem({"letters"});
const tessera::RegisterDynamicSystem<Position> driftSystem({"drift", 3}, [](float dt, Position& p) {
    p.x += dt;
});

} // namespace

TEST(systems_over_a_base_run_on_children_at_any_depth_and_offset) {
    World world;
    world.addSystem<const Shape, Position>(
        {"draw"}, [](const Shape& shape, Position&) { trace += shape.letter(); });
    const Entity box = world.spawn(Box{}, Position{});
    const Entity crate = world.spawn(Crate{}, Position{});
    world.spawn(Crate{}, Position{});
    world.spawn(Crate{});
    const Entity ball = world.spawn(Ball{}, Position{});
    CHECK(static_cast<void*>(world.getAs<Shape>(box)) != world.get<Box>(box));
    CHECK(frame(world) == "bcc");
    CHECK((world.registerChildClass<Shape, Ball>()));
    CHECK(frame(world) == "bcco");
    for (const Entity entity : {box, crate, ball}) {
        CHECK(world.getAs<Shape>(entity)->updates == 2);
    }
    CHECK(world.removeSystem("draw") && world.addSystem("letters") && frame(world) == "bccco5");
}

TEST(children_made_or_destroyed_during_a_system_are_not_visited) {
    World world;
    std::vector<Entity> crates(100);
    world.spawn(Box{});
    for (Entity& crate : crates) {
        crate = world.spawn(Crate{});
    }
    std::size_t visits = 0;
    world.addSystem<Box>({"churn"}, [&](Entity entity, Box&) {
        CHECK(world.isValid(entity) && world.spawn(Crate{}));
        world.destroy(crates[2 * visits++ % crates.size()]);
    });
    world.update(1);
    CHECK(visits == 51);
}

TEST(a_cast_succeeds_only_for_what_the_component_is) {
    World world;
    CHECK((world.registerChildClass<Label, Box>()) && (world.registerChildClass<Shape, Ball>()));
    const Entity crate = world.spawn(Crate{});
    const Entity box = world.spawn(Box{});
    Crate* whole = world.get<Crate>(crate);
    Shape* shape = whole;
    CHECK(world.cast<Crate>(crate, shape) == whole && world.cast<const Box>(crate, shape) == whole);
    CHECK(world.cast<Label>(crate, shape) == whole && world.cast<Shape>(crate, whole) == shape);
    CHECK(world.cast<Ball>(crate, shape) == nullptr && world.cast<Box>(box, shape) == nullptr);
    CHECK(world.cast<Crate>(box, world.getAs<Shape>(box)) == nullptr);
    CHECK(world.cast<Crate>(crate, static_cast<Shape*>(nullptr)) == nullptr);
}

TEST(registered_systems_and_types_reach_a_world_by_name) {
    World world;
    CHECK(World::isSystemRegistered("drift") && !World::isSystemRegistered("Velocity"));
    CHECK(world.addSystem("drift") && world.addSystem("drift").status() == Status::DuplicateName);
    CHECK(world.findSystem("drift")->flags == TSR_SYSTEM_REGISTERED &&
          world.findSystem("drift")->order == 3);
    const Entity entity = world.spawn(Position{1});
    CHECK(world.update(2) && world.get<Position>(entity)->x == 3);
    CHECK(world.typeId<Velocity>() == TSR_NO_TYPE && world.addRegisteredTypes());
    CHECK_STR_EQ(world.typeInfo(world.typeId<Velocity>()).name, "Velocity");
}

TEST(a_registration_made_after_first_use_holds_from_the_next_update) {
    World world;
    world.spawn(Ball{});
    world.addSystem<Shape>({"draw"}, [](Shape& shape) { trace += shape.letter(); });
    CHECK(frame(world).empty());
    const tessera::RegisterChildClass<Shape, Ball> late;
    CHECK(frame(world) == "o");
    {
        const tessera::RegisterSystem<Letters> clash({"drift"});
        CHECK(world.addSystem("drift").status() == Status::DuplicateName);
    }
    CHECK(world.addSystem("drift"));
}

TEST(running_out_of_memory_at_any_point_leaks_nothing) {
    bool succeeded = false;
    for (long allowance = 0; !succeeded; ++allowance) {
        HostMemory memory;
        {
            World world({0, memory.callbacks(), 1});
            memory.allowance = allowance;
            succeeded = world.addSystem("letters") && world.spawn(Crate{}) &&
                        world.addSystem({"spawn"},
                                        [](Commands& c) { c.spawn(Owner<Layout::Packed>(1)); }) &&
                        world.update(1) && world.entityCount() == 2;
            memory.allowance = -1;
            CHECK(world.update(1));
            memory.allowance = 0;
        }
        CHECK(memory.liveBytes == 0 && liveOwners == 0);
    }
}
