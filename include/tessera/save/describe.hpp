// Telling a world how a C++ type is saved.
#ifndef TESSERA_SAVE_DESCRIBE_HPP
#define TESSERA_SAVE_DESCRIBE_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <iosfwd>
#include <type_traits>
#include <utility>

#include "../detail/identity.hpp"
#include "contents.hpp"
#include "failure.hpp"
#include "fields.hpp"
#include "padding.hpp"
#include "streams.hpp"

namespace tessera::detail {

template <class T>
using SerializeHook = decltype(std::declval<T&>().Serialize(std::declval<std::ostream&>()));
template <class T>
using DeserializeHook = decltype(std::declval<T&>().Deserialize(std::declval<std::istream&>()));

/// Makes a number's text the same whatever the program's locale is.
template <class Stream>
TESSERA_LOCAL void useClassicLocale(Stream& stream) {
    const auto& classic = decltype(stream.getloc())::classic();
    if (stream.getloc() != classic) {
        stream.imbue(classic);
    }
}

template <class Self>
class SaveMethods;

template <class T, class Self, class Char = char>
TESSERA_LOCAL tsr_status serialize(const void* value, tsr_value_writer* writer,
                                   void* world) noexcept {
    const auto write = [&] {
        ValueOutput<Char> buffer(writer);
        std::basic_ostream<Char> stream(&buffer);
        useClassicLocale(stream);
        // The member need not be const.
        static_cast<T*>(const_cast<void*>(value))->Serialize(stream);
        return stream.fail() ? TSR_ERR_CALLBACK : TSR_OK;
    };
    std::exception_ptr thrown;
    const tsr_status status = guarded(thrown, write);
    if (thrown) {
        SaveMethods<Self>::exchangeFailure(static_cast<tsr_world*>(world), std::move(thrown));
    }
    return status;
}

template <class T, class Char = char>
TESSERA_LOCAL tsr_status deserialize(void* value, tsr_value_reader* reader, void* world) noexcept {
    return calledBack(static_cast<tsr_world*>(world), [&] {
        const void* bytes = nullptr;
        std::size_t size = 0;
        tsr_value_peek(reader, &bytes, &size);
        ValueInput<Char> input(bytes, size);
        std::basic_istream<Char>& stream = input.stream();
        useClassicLocale(stream);
        static_cast<T*>(value)->Deserialize(stream);
        tsr_value_skip(reader, input.reach());
        return stream.fail() ? TSR_ERR_MISMATCH : TSR_OK;
    });
}

template <class T>
TESSERA_LOCAL tsr_status constructDefault(void* value, void* world) noexcept {
    return calledBack(static_cast<tsr_world*>(world), [&] {
        ::new (value) T();
        return TSR_OK;
    });
}

/// A type that only claims a copy would fail to compile if its move were really that copy.
template <class T>
inline constexpr bool canBeMoved = std::is_nothrow_move_constructible_v<T> ||
                                   (std::is_move_constructible_v<T> &&
                                    (isCopyable<T> || !std::is_copy_constructible_v<T>));

template <class T>
using ConstantDefault = std::bool_constant<(static_cast<void>(T()), true)>;

/// Whether `T()` can be compiled into any module that uses `T`. A constructor that is defined in
/// another module may be one that this module cannot link to.
template <class T>
constexpr bool hasSafeDefault() {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): it may be a pointer
    if constexpr (isPlain<T> && !isListed<T> && sizeof(T) <= 4096) {
        return compiles<ConstantDefault, T>;
    } else {
        return isListed<T> && std::is_default_constructible_v<T>;
    }
}

/// All but the user data, which is the world.
template <class T, class Self>
TESSERA_LOCAL constexpr tsr_save_desc describeForSaves() noexcept {
    constexpr bool hasFields = isListed<T>;
    constexpr bool isSaved = !isTransient<T>;
    tsr_save_desc desc{};
    desc.struct_size = sizeof desc;
    desc.module = &moduleTag;
    if constexpr (hasFields) {
        desc.fields = fieldList<T>.items;
        desc.field_count = sizeof fieldList<T>.items / sizeof(tsr_field);
    } else if constexpr (__has_unique_object_representations(T)) {
        desc.flags = TSR_SAVE_NO_PADDING;
    } else if constexpr (isSaved && isPlain<T>) {
        if constexpr (canFindPadding<T>()) {
            desc.find_padding = &findPadding<T>;
        }
    }
    if constexpr (isSaved && !hasFields && (isCopyable<T> || hasHook<DeserializeHook, T>)) {
        if constexpr (Remap::wants<T>()) {
            desc.remap_entities = &remapEntities<T>;
        }
    }
    if constexpr (isSaved && !hasFields && isPlain<T> && !hasHook<SerializeHook, T>) {
        if constexpr (ClearUnused::wants<T>()) {
            desc.clear_unused = &clearUnused<T>;
        }
    }
    if constexpr (isSaved && hasHook<SerializeHook, T>) {
        desc.serialize = &serialize<T, Self>;
    }
    if constexpr (isSaved && hasHook<DeserializeHook, T>) {
        desc.deserialize = &deserialize<T>;
    }
    constexpr bool isBuilt = isSaved && (hasFields || hasHook<DeserializeHook, T>);
    if constexpr (isBuilt) {
        if constexpr (std::is_default_constructible_v<T>) {
            desc.construct = &constructDefault<T>;
        }
        if constexpr (!isPlain<T> && canBeMoved<T>) {
            desc.relocate = &relocateValues<T>;
        }
    }
    if constexpr (!__is_trivially_constructible(T)) {
        if constexpr (hasSafeDefault<T>()) {
            desc.construct = &constructDefault<T>;
        } else if constexpr (!(isBuilt && std::is_default_constructible_v<T>)) {
            desc.flags |= TSR_SAVE_NO_DEFAULT;
        }
    }
    return desc;
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
