// The lab's Registry and EntityManager: stores, reads and removes.
#pragma once

#include "workloads/growth.hpp"
#include "workloads/operations.hpp"

namespace bench {

// The two classes behind one face. Both number what they hold 0, 1, 2...
template <class Registry>
struct RegistryFace {
    Registry registry;

    void store(Slot slot) { registry.store(Position::of(slot)); }
    void remove(Slot slot) { registry.remove(slot); }
    bool holds(Slot slot) const { return registry.valid(slot); }
    const Position& read(Slot slot) const { return registry[slot]; }
};

template <class Manager>
struct ManagerFace {
    Manager manager;

    void store(Slot slot) {
        const std::size_t entity = manager.createEntity();
        manager.addComponent(entity, Position::of(slot));
        manager.addComponent(entity, Velocity::of(slot));
    }
    void remove(Slot slot) { manager.removeEntity(slot); }
    bool holds(Slot slot) const { return manager.validEntity(slot); }
    const Position& read(Slot slot) const { return manager.template getComponent<Position>(slot); }
};

template <class Face>
void storeAll(Face& face, std::size_t count) {
    for (Slot slot = 0; slot < count; ++slot) {
        face.store(slot);
    }
}

template <class Face>
std::uint64_t digestAll(const Face& face, std::size_t count) {
    std::uint64_t sum = 0;
    for (Slot slot = 0; slot < count; ++slot) {
        sum += face.holds(slot) ? digest(slot, face.read(slot)) : 0;
    }
    return sum;
}

template <class Face>
class LabStoreTrial : public Trial {
public:
    explicit LabStoreTrial(std::size_t count) : size(count) {}

    void prepare() override { face = std::make_unique<Face>(); }
    void run() override { storeAll(*face, size); }
    void release() override { face.reset(); }
    std::size_t operations() const override { return size; }
    std::uint64_t checksum() override { return digestAll(*face, size); }

protected:
    std::size_t size;
    std::unique_ptr<Face> face;
};

template <class Face>
class LabRemoveTrial : public LabStoreTrial<Face> {
public:
    explicit LabRemoveTrial(std::size_t count)
        : LabStoreTrial<Face>(count), doomed(doomedSlots(count)) {}

    void prepare() override {
        LabStoreTrial<Face>::prepare();
        storeAll(*this->face, this->size);
    }

    void run() override {
        Face& filled = *this->face;
        for (const Slot slot : doomed) {
            filled.remove(slot);
        }
    }

    std::size_t operations() const override { return doomed.size(); }

private:
    std::vector<Slot> doomed;
};

template <class Face>
class LabReadTrial : public RandomReadTrial<LabReadTrial<Face>, Slot> {
public:
    explicit LabReadTrial(std::size_t count) : LabReadTrial::RandomReadTrial(count) {
        storeAll(face, count);
        this->keys = shuffledSlots(count);
    }

    const Position& read(Slot slot) const { return face.read(slot); }

private:
    Face face;
};

template <class Face>
class TinyRegistry {
public:
    TinyRegistry() { storeAll(face, tinyCount); }
    std::uint64_t checksum() const { return digestAll(face, tinyCount); }

private:
    Face face;
};

template <class Face>
void enterTinyRegistries(Contestant who) {
    enterWithMemory<TinyTrial<TinyRegistry<Face>>>("tiny-registries", who);
}

template <template <class> class Registry, template <class...> class Manager>
void enterLab(Contestant who) {
    using Stored = RegistryFace<Registry<Position>>;
    using Managed = ManagerFace<Manager<Position, Velocity, Health>>;
    enter<LabReadTrial<Stored>>("registry-read", who);
    enter<LabStoreTrial<Stored>>("registry-store", who);
    enter<LabRemoveTrial<Stored>>("registry-remove", who);
    enter<LabReadTrial<Managed>>("manager-read", who);
    enter<LabStoreTrial<Managed>>("manager-store", who);
    enter<LabRemoveTrial<Managed>>("manager-remove", who);
    enterTinyRegistries<Stored>(who);
}

} // namespace bench
