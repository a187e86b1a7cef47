// Component types for testing a World: a trivial and an owning one in every layout.
#ifndef TESSERA_TESTS_WORLD_VALUES_HPP
#define TESSERA_TESTS_WORLD_VALUES_HPP

#include <atomic>
#include <cstdio>
#include <functional>
#include <new>
#include <string>
#include <utility>

#include <tessera.hpp>

#include "check.h"

using tessera::Entity;
using tessera::Layout;
using tessera::Status;
using tessera::World;

/// Eight bytes, so that the automatic layout gives it pages of both kinds.
template <Layout L>
struct Plain {
    long long number;

    int value() const { return static_cast<int>(number); }
};

/// Parallel loops build them too.
inline std::atomic<int> liveOwners{0};

/// Fails the test if it is copied as bytes, destroyed twice, or used when it is not built.
template <Layout L>
class Owner {
public:
    explicit Owner(int number) : text_(std::to_string(number)) { ++liveOwners; }
    Owner(const Owner& other) : Owner(other.value()) {}
    Owner(Owner&& other) noexcept : text_(std::exchange(other.text_, "-1")) { ++liveOwners; }
    Owner& operator=(Owner&& other) noexcept {
        text_ = std::exchange(other.text_, "-1");
        return *this;
    }
    ~Owner() {
        CHECK(std::exchange(self_, nullptr) == this);
        --liveOwners;
    }

    int value() const {
        CHECK(self_ == this);
        return std::stoi(text_);
    }

private:
    std::string text_;
    const Owner* self_ = this;
};

/// Runs `last` when it is destroyed.
struct LastWord {
    std::function<void()> last;

    explicit LastWord(std::function<void()> work) : last(std::move(work)) {}
    LastWord(const LastWord&) = delete;
    LastWord& operator=(const LastWord&) = delete;
    ~LastWord() { last(); }
};

/// Any template over a layout is stored in that layout.
template <template <Layout> class Component, Layout L>
struct tessera::ComponentTraits<Component<L>> {
    static constexpr Layout layout = L;
};

template <class T>
inline constexpr bool isPacked = tessera::ComponentTraits<T>::layout == Layout::Packed;

template <class T>
struct Named {
    using Type = T;
};

/// The type that a body of `forTypes` is run for.
#define TYPE_OF(named) typename decltype(named)::Type

/// Runs `body(world, Named<T>())` on a new world for each type, and checks that nothing is left.
template <class... Types, class Body>
void forTypes(Body body) {
    const auto once = [&](auto named) {
        std::fprintf(stderr, "with %s\n", tessera::typeName<TYPE_OF(named)>().data());
        {
            World world;
            body(world, named);
        }
        CHECK(liveOwners == 0);
    };
    (once(Named<Types>()), ...);
}

template <template <Layout> class... Components, class Body>
void forLayoutsOf(Body body) {
    forTypes<Components<Layout::Auto>..., Components<Layout::Indexed>...,
             Components<Layout::Pooled>..., Components<Layout::Packed>...>(body);
}

template <class Body>
void forEveryType(Body body) {
    forLayoutsOf<Plain, Owner>(body);
}

template <class Body>
void forPackedTypes(Body body) {
    forTypes<Plain<Layout::Packed>, Owner<Layout::Packed>>(body);
}

/// A host's allocator that counts, and fails once its allowance is spent.
struct HostMemory {
    long allowance = -1;
    long calls = 0;
    std::size_t liveBytes = 0;

    tsr_memory callbacks() {
        tsr_memory memory{};
        memory.user_data = this;
        memory.allocate = [](std::size_t size, std::size_t alignment, void* user) -> void* {
            auto& host = *static_cast<HostMemory*>(user);
            ++host.calls;
            if (host.allowance == 0) {
                return nullptr;
            }
            host.allowance -= host.allowance > 0 ? 1 : 0;
            host.liveBytes += size;
            return ::operator new(size, std::align_val_t(alignment));
        };
        memory.deallocate = [](void* start, std::size_t size, std::size_t alignment, void* user) {
            static_cast<HostMemory*>(user)->liveBytes -= size;
            ::operator delete(start, std::align_val_t(alignment));
        };
        return memory;
    }

    tessera::WorldOptions options() { return {0, callbacks(), 1}; }
};

#endif
