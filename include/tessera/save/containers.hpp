// The callbacks through which the core reaches into a container that is a field.
#ifndef TESSERA_SAVE_CONTAINERS_HPP
#define TESSERA_SAVE_CONTAINERS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "../detail/binding.hpp"
#include "../traits.hpp"

namespace tessera {

/// Specialise it, before `TESSERA_FIELDS` lists such a member, for a type that has neither public
/// members nor those of a standard container. It has one of these:
///
///     using As = float[3];          a type of the same size that its bytes can be taken for
///
///     using Element = ...;            for a list whose elements lie side by side, with
///     static std::size_t size(const T&);
///     static void resize(T&, std::size_t);
///     static Element* data(T&);
///
///     static constexpr tsr_enumerator enumerators[] = {...};     for an enum of any size
template <class T>
struct FieldTraits {};

namespace detail {

// Containers are known by their members, so that nobody pays for their headers, and so that those
// of other libraries work too.
template <class T>
using OptionalLike =
    decltype(std::declval<T&>().reset(), *std::declval<T&>(), std::declval<T&>().has_value());
template <class T>
using VariantLike = decltype(std::declval<T&>().valueless_by_exception());
template <class T>
using MapLike = typename T::mapped_type;
template <class T>
using SetLike = typename T::key_type;
template <class T>
using ListLike =
    decltype(std::declval<T&>().resize(std::declval<T&>().size()), std::declval<T&>().begin());
template <class T>
using TraitsElement = typename FieldTraits<T>::Element;
template <class T>
using HasData = decltype(std::declval<T&>().data());

/// Zero if it is no container.
template <class T>
constexpr std::uint32_t containerKind() noexcept {
    if constexpr (compiles<TraitsElement, T> || compiles<ListLike, T>) {
        return TSR_FIELD_LIST;
    } else if constexpr (compiles<SetLike, T>) {
        return compiles<MapLike, T> ? TSR_FIELD_MAP : TSR_FIELD_SET;
    } else if constexpr (compiles<VariantLike, T>) {
        return TSR_FIELD_VARIANT;
    } else {
        return compiles<OptionalLike, T> ? TSR_FIELD_OPTIONAL : 0;
    }
}

template <class T>
void* addressOf(const T& value) noexcept {
    return const_cast<char*>(&reinterpret_cast<const char&>(value));
}

/// What the callbacks of any container share.
template <class T>
struct TESSERA_LOCAL ContainerBase {
    static T& of(const void* container) noexcept {
        return *static_cast<T*>(const_cast<void*>(container));
    }

    /// The user data of a type's callbacks is its world.
    template <class Work>
    static tsr_status run(void* world, Work work) noexcept {
        return calledBack(static_cast<tsr_world*>(world), [&] {
            work();
            return TSR_OK;
        });
    }

    static std::size_t size(const void* container, void* /*world*/) noexcept {
        return static_cast<std::size_t>(of(container).size());
    }

    static tsr_status eraseAt(void* container, std::size_t position, void* world) noexcept {
        return run(world, [&] {
            auto at = of(container).begin();
            for (; position != 0; --position) {
                ++at;
            }
            of(container).erase(at);
        });
    }
};

template <class T, std::uint32_t Kind, bool HasTraits = compiles<TraitsElement, T>>
struct TESSERA_LOCAL Container;

template <class T>
struct Container<T, TSR_FIELD_LIST, true> : ContainerBase<T> {
    using Base = ContainerBase<T>;
    using Traits = FieldTraits<T>;
    using Element = typename Traits::Element;

    static std::size_t length(const void* list, void* /*world*/) noexcept {
        return Traits::size(Base::of(list));
    }
    static void* data(const void* list, void* /*world*/) noexcept {
        return Traits::data(Base::of(list));
    }
    static tsr_status resize(void* list, std::size_t count, void* world) noexcept {
        return Base::run(world, [&] { Traits::resize(Base::of(list), count); });
    }
    static tsr_status erase(void* list, std::size_t position, void* world) noexcept {
        return Base::run(world, [&] {
            Element* elements = Traits::data(Base::of(list));
            for (; position + 1 < length(list, world); ++position) {
                elements[position] = std::move(elements[position + 1]);
            }
            Traits::resize(Base::of(list), position);
        });
    }
    static constexpr void describe(tsr_field_desc& desc) noexcept {
        desc.length = &length;
        desc.data = &data;
        desc.resize = &resize;
        if constexpr (std::is_move_assignable_v<Element>) {
            desc.erase = &erase;
        }
    }
};

template <class T>
struct Container<T, TSR_FIELD_LIST, false> : ContainerBase<T> {
    using Base = ContainerBase<T>;
    using Element = typename T::value_type;
    static_assert(
        std::is_reference_v<decltype(*std::declval<T&>().begin())>,
        "the elements of a std::vector<bool> have no addresses: use std::uint8_t or a std::deque");
    static_assert(std::is_default_constructible_v<Element>,
                  "an element of a field needs a default constructor to load it with");

    static void* data(const void* list, void* /*world*/) noexcept {
        return addressOf(*Base::of(list).begin());
    }
    static void addresses(const void* list, void** next, void* /*world*/) noexcept {
        for (const Element& element : Base::of(list)) {
            *next++ = addressOf(element);
        }
    }
    static tsr_status resize(void* list, std::size_t count, void* world) noexcept {
        return Base::run(world, [&] {
            Base::of(list).resize(static_cast<decltype(Base::of(list).size())>(count));
        });
    }
    static constexpr void describe(tsr_field_desc& desc) noexcept {
        desc.length = &Base::size;
        desc.resize = &resize;
        if constexpr (compiles<HasData, T>) {
            desc.data = &data;
        } else {
            desc.addresses = &addresses;
        }
        if constexpr (std::is_move_assignable_v<Element>) {
            desc.erase = &Base::eraseAt;
        }
    }
};

template <class T>
struct Container<T, TSR_FIELD_OPTIONAL, false> : ContainerBase<T> {
    using Base = ContainerBase<T>;
    using Element = std::remove_reference_t<decltype(*std::declval<T&>())>;

    static std::size_t length(const void* optional, void* /*world*/) noexcept {
        return Base::of(optional).has_value() ? 1 : 0;
    }
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the core asks for the length first
    static void* data(const void* optional, void* /*world*/) noexcept {
        return addressOf(*Base::of(optional));
    }
    static tsr_status resize(void* optional, std::size_t count, void* world) noexcept {
        return Base::run(world, [&] {
            if (count == 0) {
                Base::of(optional).reset();
            } else if (!Base::of(optional).has_value()) {
                Base::of(optional).emplace();
            }
        });
    }
    static constexpr void describe(tsr_field_desc& desc) noexcept {
        desc.length = &length;
        desc.data = &data;
        desc.resize = &resize;
    }
};

template <template <class...> class Variant, class... Types>
struct Container<Variant<Types...>, TSR_FIELD_VARIANT, false> : ContainerBase<Variant<Types...>> {
    using T = Variant<Types...>;
    using Base = ContainerBase<T>;
    static_assert((std::is_default_constructible_v<Types> && ...),
                  "each alternative of a field needs a default constructor to load it with");

    static std::size_t length(const void* variant, void* /*world*/) noexcept {
        return Base::of(variant).index();
    }
    // NOLINTNEXTLINE(bugprone-exception-escape): the core has checked that it holds a value
    static void* data(const void* variant, void* /*world*/) noexcept {
        return visit([](const auto& held) { return addressOf(held); }, Base::of(variant));
    }
    template <std::size_t... Position>
    static void choose(T& variant, std::size_t chosen, std::index_sequence<Position...> /*all*/) {
        ((chosen == Position ? static_cast<void>(variant.template emplace<Position>()) : void()),
         ...);
    }
    static tsr_status resize(void* variant, std::size_t chosen, void* world) noexcept {
        return Base::run(
            world, [&] { choose(Base::of(variant), chosen, std::index_sequence_for<Types...>()); });
    }
    static constexpr void describe(tsr_field_desc& desc) noexcept {
        desc.length = &length;
        desc.data = &data;
        desc.resize = &resize;
    }
};

template <class T>
using InsertsOnce =
    decltype(std::declval<T&>().insert(std::declval<typename T::value_type>()).second);

/// A set or a map. A set's `Element` is its key.
template <class T, class Held, bool IsMap>
struct TESSERA_LOCAL Keyed : ContainerBase<T> {
    using Base = ContainerBase<T>;
    using Key = typename T::key_type;
    using Element = Held;
    static_assert(compiles<InsertsOnce, T>,
                  "a set or a map that is a field must have unique keys: use a vector of pairs");

    static void addresses(const void* container, void** next, void* /*world*/) noexcept {
        for (const auto& entry : Base::of(container)) {
            if constexpr (IsMap) {
                *next++ = addressOf(entry.first);
                *next++ = addressOf(entry.second);
            } else {
                *next++ = addressOf(entry);
            }
        }
    }
    static tsr_status resize(void* container, std::size_t /*zero*/, void* world) noexcept {
        return Base::run(world, [&] { Base::of(container).clear(); });
    }
    static tsr_status constructKey(void* key, void* world) noexcept {
        return Base::run(world, [&] { ::new (key) Key(); });
    }
    static void destroyKey(void* key, void* world) noexcept { destroyValues<Key>(key, 1, world); }
    static tsr_status insert(void* container, void* key, [[maybe_unused]] void** value,
                             void* world) noexcept {
        return calledBack(static_cast<tsr_world*>(world), [&] {
            Key& given = *static_cast<Key*>(key);
            if constexpr (IsMap) {
                const auto added = Base::of(container).try_emplace(std::move(given));
                *value = addressOf(added.first->second);
                return added.second ? TSR_OK : TSR_ERR_ALREADY_PRESENT;
            } else {
                return Base::of(container).insert(std::move(given)).second
                           ? TSR_OK
                           : TSR_ERR_ALREADY_PRESENT;
            }
        });
    }
    static tsr_status rekey(void* container, bool (*change)(void* key, void* context),
                            void* context, void* world) noexcept {
        return Base::run(world, [&] {
            std::vector<std::conditional_t<IsMap, std::pair<Key, Held>, Key>> entries;
            entries.reserve(Base::size(container, world));
            for (auto&& entry : Base::of(container)) {
                if constexpr (IsMap) {
                    entries.emplace_back(entry.first, std::move(entry.second));
                } else {
                    entries.push_back(entry);
                }
            }
            Base::of(container).clear();
            for (auto& entry : entries) {
                if constexpr (IsMap) {
                    if (change(addressOf(entry.first), context)) {
                        Base::of(container).try_emplace(std::move(entry.first),
                                                        std::move(entry.second));
                    }
                } else if (change(addressOf(entry), context)) {
                    Base::of(container).insert(std::move(entry));
                }
            }
        });
    }
    static constexpr void describe(tsr_field_desc& desc) noexcept {
        desc.length = &Base::size;
        desc.addresses = &addresses;
        desc.resize = &resize;
        desc.erase = &Base::eraseAt;
        desc.construct_key = &constructKey;
        desc.destroy_key = &destroyKey;
        desc.insert = &insert;
        if constexpr (std::is_class_v<Key> && std::is_copy_constructible_v<Key> &&
                      std::is_move_constructible_v<Held>) {
            desc.rekey = &rekey;
        }
    }
};

template <class T>
struct Container<T, TSR_FIELD_SET, false> : Keyed<T, typename T::key_type, false> {};
template <class T>
struct Container<T, TSR_FIELD_MAP, false> : Keyed<T, typename T::mapped_type, true> {};

} // namespace detail
} // namespace tessera

#include "../detail/macros_restore.hpp"

#endif
