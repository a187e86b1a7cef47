// Trials that get a new, empty world for each round.
#pragma once

#include "workloads/data.hpp"

#include <memory>

namespace bench {

// `Holder` is made from a size, and has a `world`, the `handles` of its entities and a checksum().
template <class Holder>
class FreshTrial : public Trial {
public:
    explicit FreshTrial(std::size_t entities) : size(entities) {}

    void prepare() override { population = std::make_unique<Holder>(size); }
    void release() override { population.reset(); }
    std::size_t operations() const override { return size; }
    std::uint64_t checksum() override { return population->checksum(); }

protected:
    std::size_t size;
    std::unique_ptr<Holder> population;
};

// Destroys nearly all that `fill` has made, in random order.
template <class Holder, void (Holder::*fill)()>
class DestroyTrial : public FreshTrial<Holder> {
public:
    using FreshTrial<Holder>::FreshTrial;

    void prepare() override {
        FreshTrial<Holder>::prepare();
        (*this->population.*fill)();
        victims.clear();
        for (const Slot slot : doomed) {
            victims.push_back(this->population->handles[slot]);
        }
    }

    void run() override {
        auto& world = this->population->world;
        for (const auto entity : victims) {
            world.destroy(entity);
        }
    }

    std::size_t operations() const override { return doomed.size(); }

private:
    std::vector<Slot> doomed = doomedSlots(this->size);
    decltype(Holder::handles) victims;
};

} // namespace bench
