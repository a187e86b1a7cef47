// Looking inside a value that lists no fields: for its handles, and for bytes that it does not use.
#ifndef TESSERA_SAVE_CONTENTS_HPP
#define TESSERA_SAVE_CONTENTS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

#include "../type_name.hpp"
#include "fields.hpp"
#include "members.hpp"
#include "padding.hpp"

namespace tessera::detail {

/// Only the trivially copyable optionals and variants can be saved as bytes.
template <class T, template <class> class Like>
constexpr bool isStandard() {
    if constexpr (std::is_class_v<T> && isBytewise<T>) {
        if constexpr (compiles<Like, T>) {
            return typeName<T>().substr(0, 5) == "std::" ||
                   typeName<T>().substr(0, 11) == "class std::";
        }
    }
    return false;
}

/// The types of which such a wrapper holds one.
template <class Wrapper>
struct Choices;
template <template <class...> class Wrapper, class... Types>
struct Choices<Wrapper<Types...>> {
    template <class Job>
    static constexpr bool areWantedBy = (Job::template wants<std::remove_cv_t<Types>>() || ...);

    static constexpr std::size_t room() {
        std::size_t most = 0;
        // NOLINTNEXTLINE(bugprone-sizeof-expression): one may be a pointer
        ((most = sizeof(Types) > most ? sizeof(Types) : most), ...);
        return most;
    }
};

template <class T>
inline constexpr bool isWrapper = isStandard<T, OptionalLike>() || isStandard<T, VariantLike>();

/// Calls `use(held, bytes)` with the wrapper's value. False if it has none.
template <class Wrapper, class Use>
TESSERA_LOCAL bool withHeld(unsigned char* bytes, Use use) {
    const Wrapper& wrapper = *reinterpret_cast<const Wrapper*>(bytes);
    const auto pass = [&](const auto& held) {
        use(held, bytes + (&reinterpret_cast<const unsigned char&>(held) - bytes));
    };
    if constexpr (isStandard<Wrapper, VariantLike>()) {
        return !wrapper.valueless_by_exception() && (visit(pass, wrapper), true);
    } else {
        return wrapper.has_value() && (pass(*wrapper), true);
    }
}

/// Handles and wrappers have default constructors, so a struct that needs none holds neither.
template <class T>
inline constexpr bool mayHoldAny = isStruct<T> && !__is_trivially_constructible(T);

constexpr bool isContainer(const tsr_field& field) noexcept {
    return field.kind >= TSR_FIELD_LIST && field.kind <= TSR_FIELD_MAP;
}

/// What a container holds is not known until the program runs, so it counts as a handle.
constexpr bool listsEntity(const tsr_field* fields, std::size_t count) noexcept {
    bool found = false;
    for (std::size_t at = 0; at < count && !found; ++at) {
        found = fields[at].kind == TSR_FIELD_ENTITY || isContainer(fields[at]) ||
                listsEntity(fields[at].fields, fields[at].field_count);
    }
    return found;
}

/// The containers that a search is inside, so that it ends in a type that holds itself.
struct Enclosing {
    const tsr_field* element;
    const Enclosing* outer;
};

inline bool holdsEntity(const tsr_field& field, const Enclosing* enclosing) noexcept {
    if (isContainer(field)) {
        for (const Enclosing* at = enclosing; at != nullptr; at = at->outer) {
            if (at->element == field.fields) {
                return false;
            }
        }
        const Enclosing inside{field.fields, enclosing};
        tsr_field_desc desc = *reinterpret_cast<const tsr_field_desc*>(field.fields);
        desc.complete(&desc);
        return holdsEntity(desc.element, &inside) || holdsEntity(desc.key, &inside);
    }
    bool found = field.kind == TSR_FIELD_ENTITY;
    for (std::size_t at = 0; at < field.field_count && !found; ++at) {
        found = holdsEntity(field.fields[at], enclosing);
    }
    return found;
}

/// A container of nothing but handles.
template <class T>
using OfEntities =
    std::enable_if_t<std::is_same_v<decltype(*std::declval<T&>().begin()), Entity&> &&
                     !std::is_aggregate_v<T>>;

/// Points each handle at the entity that a merge made for it.
struct TESSERA_LOCAL Remap {
    tsr_entity (*map)(tsr_entity saved, void* context);
    void* context;

    template <class U>
    static constexpr bool wants() {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): it may be a pointer
        if constexpr (!std::is_class_v<U> || sizeof(U) < sizeof(Entity)) {
            return false;
        } else if constexpr (mayHoldAny<U>) {
            return hasWantedMember<U, Remap>(true);
        } else if constexpr (isWrapper<U>) {
            return Choices<U>::template areWantedBy<Remap>;
        } else if constexpr (compiles<OfEntities, U> && !isListed<U>) {
            return true;
        } else if constexpr (isListed<U>) {
            return listsEntity(fieldList<U>.items, sizeof fieldList<U>.items / sizeof(tsr_field));
        } else {
            return std::is_base_of_v<Entity, U> && sizeof(U) == sizeof(Entity);
        }
    }

    template <class U>
    static bool work([[maybe_unused]] unsigned char* value, [[maybe_unused]] const void* job) {
        bool done = true;
        if constexpr (!wants<U>()) {
            // Another choice of a variant.
        } else if constexpr (mayHoldAny<U>) {
            done = workOnMembers<U, Remap>(value, job);
        } else if constexpr (isWrapper<U>) {
            withHeld<U>(value, [&](const auto& held, unsigned char* bytes) {
                done = work<std::decay_t<decltype(held)>>(bytes, job);
            });
        } else if constexpr (compiles<OfEntities, U> && !isListed<U>) {
            for (Entity& handle : *reinterpret_cast<U*>(value)) {
                static_cast<const Remap*>(job)->one(reinterpret_cast<unsigned char*>(&handle));
            }
        } else if constexpr (isListed<U>) {
            done = static_cast<const Remap*>(job)->listed(
                value, fieldList<U>.items, sizeof fieldList<U>.items / sizeof(tsr_field));
        } else {
            static_cast<const Remap*>(job)->one(value);
        }
        return done;
    }

    void one(unsigned char* handle) const noexcept {
        tsr_entity bits = 0;
        std::memcpy(&bits, handle, sizeof bits);
        bits = map(bits, context);
        std::memcpy(handle, &bits, sizeof bits);
    }

    /// False if a container holds a handle, which only the core's walk over listed fields reaches.
    bool listed(unsigned char* value, const tsr_field* fields, std::size_t count) const noexcept {
        bool done = true;
        for (const tsr_field& member : Span<const tsr_field>(fields, count)) {
            done = done && !(isContainer(member) && holdsEntity(member, nullptr));
            for (std::size_t element = 0; element < member.count; ++element) {
                unsigned char* bytes = value + member.offset + element * member.size;
                if (member.kind == TSR_FIELD_ENTITY) {
                    one(bytes);
                }
                done = listed(bytes, member.fields, member.field_count) && done;
            }
        }
        return done;
    }
};

/// Zeroes what an earlier value has left in each wrapper.
struct TESSERA_LOCAL ClearUnused {
    template <class U>
    static constexpr bool wants() {
        if constexpr (mayHoldAny<U>) {
            return hasWantedMember<U, ClearUnused>(false);
        } else {
            return isWrapper<U>;
        }
    }

    template <class U>
    static bool work([[maybe_unused]] unsigned char* value, [[maybe_unused]] const void* job) {
        if constexpr (isWrapper<U>) {
            const auto clear = [&](const auto& held, unsigned char* bytes) {
                using Held = std::decay_t<decltype(held)>;
                // NOLINTNEXTLINE(bugprone-sizeof-expression): it may be a pointer
                constexpr std::size_t used = std::is_empty_v<Held> ? 0 : sizeof(Held);
                work<Held>(bytes, job);
                if constexpr (used != 0 && isStandard<U, VariantLike>()) {
                    // The padding of one choice may be data in another.
                    zeroPadding<Held>(bytes);
                }
                std::memset(bytes + used, 0, Choices<U>::room() - used);
            };
            if (!withHeld<U>(value, clear) && isStandard<U, OptionalLike>()) {
                // All zeros is an empty optional in every standard library.
                std::memset(value, 0, sizeof(U));
            }
        } else if constexpr (wants<U>()) {
            workOnMembers<U, ClearUnused>(value, job);
        }
        return true;
    }
};

TESSERA_LOCAL TESSERA_NOINLINE inline tsr_status
remapWith(bool (*work)(unsigned char*, const void*), void* value, Remap job, void* world) noexcept {
    return calledBack(static_cast<tsr_world*>(world), [&] {
        return work(static_cast<unsigned char*>(value), &job) ? TSR_OK : TSR_ERR_UNSUPPORTED;
    });
}

template <class T>
TESSERA_LOCAL tsr_status remapEntities(void* value, tsr_entity (*map)(tsr_entity, void*),
                                       void* context, void* world) noexcept {
    return remapWith(&Remap::work<T>, value, {map, context}, world);
}

template <class T>
TESSERA_LOCAL void clearUnused(void* copy, void* /*world*/) noexcept {
    ClearUnused::work<T>(static_cast<unsigned char*>(copy), nullptr);
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
