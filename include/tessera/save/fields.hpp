// TESSERA_FIELDS and TESSERA_ENUM: which members of a type are saved, and under what names.
#ifndef TESSERA_SAVE_FIELDS_HPP
#define TESSERA_SAVE_FIELDS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "../detail/binding.hpp"
#include "../entity.hpp"
#include "../traits.hpp"
#include "../type_name.hpp"
#include "containers.hpp"
#include "each.hpp"

/// Lists up to 64 members of a type: `TESSERA_FIELDS(Unit, name, health, target);`
///
/// It goes right after the type: in its namespace, in `tessera` or at global scope; or, with
/// `friend` in front, inside it. A member is a number, an enum, an `Entity`, a `std::string`, a
/// struct that has such a list, a type that has `FieldTraits`; or an array, a pair, an optional, a
/// variant or a container of any of these.
#define TESSERA_FIELDS(Type, ...)                                                                  \
    constexpr auto tesseraFields(::tessera::detail::FieldsOf<Type>, int) noexcept {                \
        using TesseraOwner = Type;                                                                 \
        static_assert(::tessera::detail::isListed<TesseraOwner>,                                   \
                      "TESSERA_FIELDS has no effect here: put it right after the type, in the "    \
                      "type's own namespace or at global scope, or inside the type as a friend");  \
        TESSERA_ANY_OFFSETS_BEGIN                                                                  \
        return ::tessera::detail::listOf(#Type, TESSERA_EACH(TESSERA_ONE_FIELD, __VA_ARGS__));     \
        TESSERA_ANY_OFFSETS_END                                                                    \
    }                                                                                              \
    static_assert(true)

// Every compiler knows the offset of a member that is not in a virtual base.
#if defined(__GNUC__) || defined(__clang__)
#define TESSERA_ANY_OFFSETS_BEGIN                                                                  \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"")
#define TESSERA_ANY_OFFSETS_END _Pragma("GCC diagnostic pop")
#else
#define TESSERA_ANY_OFFSETS_BEGIN
#define TESSERA_ANY_OFFSETS_END
#endif

#define TESSERA_ONE_FIELD(m)                                                                       \
    ::tessera::detail::field<decltype(TesseraOwner::m)>(#m, offsetof(TesseraOwner, m))

/// Names up to 64 values of an enum, for JSON, saves and tools: `TESSERA_ENUM(Team, Red, Blue);`
///
/// It goes where `TESSERA_FIELDS` would, and before any list that has the enum.
#define TESSERA_ENUM(Type, ...)                                                                    \
    constexpr auto tesseraEnumerators(::tessera::detail::FieldsOf<Type>, int) noexcept {           \
        using TesseraOwner = Type;                                                                 \
        static_assert(::tessera::detail::hasEnumerators<TesseraOwner>,                             \
                      "TESSERA_ENUM has no effect here: put it right after the enum, in its own "  \
                      "namespace or at global scope, and before the TESSERA_FIELDS that use it");  \
        return ::tessera::detail::listOf(#Type,                                                    \
                                         TESSERA_EACH(TESSERA_ONE_ENUMERATOR, __VA_ARGS__));       \
    }                                                                                              \
    static_assert(true)
#define TESSERA_ONE_ENUMERATOR(m) ::tessera::detail::enumerator(#m, TesseraOwner::m)

namespace tessera::detail {

/// Its arguments lead the search for `tesseraFields` to the namespace of `T`, to `tessera`, and to
/// the global one.
template <class T, class = Entity, class = tsr_field>
struct FieldsOf {};

/// A worse match than a list in its first argument, and a better one in its second. So a call that
/// also finds a list is ambiguous, which shows even while the list's type is still being deduced.
struct AnyFields {
    template <class T>
    AnyFields(FieldsOf<T> /*type*/) noexcept {}
};
void tesseraFields(AnyFields type, long);

template <class T>
using NoList = decltype(tesseraFields(FieldsOf<T>(), 0L));

template <class T>
inline constexpr bool isListed = !compiles<NoList, T>;

void tesseraEnumerators(AnyFields type, long);
template <class T>
using NoEnumerators = decltype(tesseraEnumerators(FieldsOf<T>(), 0L));
template <class T>
inline constexpr bool hasEnumerators = !compiles<NoEnumerators, T>;

template <class Item, std::size_t Count>
struct NamedList {
    /// The type's, without its namespace.
    const char* name;
    Item items[Count];
};

constexpr std::size_t endOfScope(std::string_view name) noexcept {
    const std::size_t colons = name.substr(0, name.find('<')).rfind("::");
    return colons == std::string_view::npos ? 0 : colons + 2;
}

template <class Item, class... Others>
constexpr NamedList<Item, 1 + sizeof...(Others)> listOf(const char* name, Item first,
                                                        Others... others) noexcept {
    return {name + endOfScope(name), {first, others...}};
}

template <class Enum>
constexpr tsr_enumerator enumerator(const char* name, Enum value) noexcept {
    // A `char` is saved without a sign.
    using Integer = std::underlying_type_t<Enum>;
    using Saved = std::conditional_t<std::is_same_v<Integer, char>, unsigned char, Integer>;
    return {name, static_cast<std::int64_t>(static_cast<Saved>(value))};
}

template <class T>
TESSERA_LOCAL inline constexpr auto fieldList = tesseraFields(FieldsOf<T>(), 0);
template <class T>
TESSERA_LOCAL inline constexpr auto enumeratorList = tesseraEnumerators(FieldsOf<T>(), 0);

// Strings and arrays are known by their members, so that nobody pays for their headers.
template <class T>
using StringLike = std::enable_if_t<
    std::is_same_v<decltype(std::declval<T&>().assign("", std::size_t()).c_str()), const char*>>;
template <class T>
using ArrayLike =
    std::enable_if_t<sizeof(T) == std::tuple_size<T>::value * sizeof(typename T::value_type)>;

template <class String>
TESSERA_LOCAL const char* getString(const void* string, std::size_t* length,
                                    void* /*user*/) noexcept {
    *length = static_cast<const String*>(string)->size();
    return static_cast<const String*>(string)->c_str();
}

template <class String>
TESSERA_LOCAL tsr_status setString(void* string, const char* bytes, std::size_t length,
                                   void* world) noexcept {
    return calledBack(static_cast<tsr_world*>(world), [&] {
        static_cast<String*>(string)->assign(bytes, length);
        return TSR_OK;
    });
}

template <class T>
constexpr std::uint32_t numberKind() noexcept {
    if constexpr (std::is_enum_v<T>) {
        return numberKind<std::underlying_type_t<T>>();
    } else if constexpr (std::is_same_v<T, bool>) {
        return TSR_FIELD_BOOL;
    } else if constexpr (std::is_floating_point_v<T>) {
        return sizeof(T) == sizeof(float) ? TSR_FIELD_FLOAT : TSR_FIELD_DOUBLE;
    } else {
        // Whether `char` has a sign differs between processors.
        const bool hasSign = std::is_signed_v<T> && !std::is_same_v<T, char>;
        switch (sizeof(T)) {
        case 1:
            return hasSign ? TSR_FIELD_INT8 : TSR_FIELD_UINT8;
        case 2:
            return hasSign ? TSR_FIELD_INT16 : TSR_FIELD_UINT16;
        case 4:
            return hasSign ? TSR_FIELD_INT32 : TSR_FIELD_UINT32;
        default:
            return hasSign ? TSR_FIELD_INT64 : TSR_FIELD_UINT64;
        }
    }
}

template <class T>
constexpr tsr_field field(const char* name, std::size_t offset, std::size_t count = 1) noexcept;

TESSERA_ANY_OFFSETS_BEGIN
template <class T>
TESSERA_LOCAL inline constexpr auto
    pairFields = listOf("pair", field<decltype(T::first)>("first", offsetof(T, first)),
                        field<decltype(T::second)>("second", offsetof(T, second)));
TESSERA_ANY_OFFSETS_END

/// The name of an empty type, with a zero byte after it.
template <class T>
TESSERA_LOCAL inline constexpr auto shortName = [] {
    constexpr std::string_view whole = typeName<T>();
    constexpr std::string_view name = whole.substr(endOfScope(whole));
    NamedList<char, name.size() + 1> letters{};
    for (std::size_t at = 0; at < name.size(); ++at) {
        letters.items[at] = name[at];
    }
    return letters;
}();

/// A struct or an enum goes by its own name, and anything else by its kind.
template <class T>
constexpr tsr_field alternative() noexcept {
    if constexpr (isListed<T>) {
        return field<T>(fieldList<T>.name, 0);
    } else if constexpr (hasEnumerators<T>) {
        return field<T>(enumeratorList<T>.name, 0);
    } else if constexpr (std::is_empty_v<T>) {
        return {
            shortName<T>.items, TSR_FIELD_STRUCT, 0, 1, sizeof(T), nullptr, 0, nullptr, nullptr};
    } else {
        return field<T>(nullptr, 0);
    }
}

template <class Variant>
struct TESSERA_LOCAL Alternatives;
template <template <class...> class Variant, class... Types>
struct Alternatives<Variant<Types...>> {
    static constexpr tsr_field items[] = {alternative<Types>()...};
};

template <class T>
using TraitsEnumerators = decltype(FieldTraits<T>::enumerators);
template <class T>
using TraitsAs = typename FieldTraits<T>::As;
template <class T>
using PairLike = std::enable_if_t<std::is_same_v<typename T::first_type, decltype(T::first)> &&
                                  std::is_same_v<typename T::second_type, decltype(T::second)>>;

/// A function, which is compiled after every list, so that a type may hold a vector of itself.
template <class T>
TESSERA_LOCAL void completeField(tsr_field_desc* copy) noexcept {
    tsr_field_desc& desc = *copy;
    if constexpr (hasEnumerators<T>) {
        desc.element.kind = numberKind<T>();
        desc.enumerators = enumeratorList<T>.items;
        desc.enumerator_count = sizeof enumeratorList<T>.items / sizeof(tsr_enumerator);
    } else if constexpr (std::is_enum_v<T>) {
        desc.element.kind = numberKind<T>();
        desc.enumerators = FieldTraits<T>::enumerators;
        desc.enumerator_count = std::extent_v<TraitsEnumerators<T>>;
    } else {
        using Ops = Container<T, containerKind<T>()>;
        Ops::describe(desc);
        if constexpr (containerKind<T>() == TSR_FIELD_VARIANT) {
            desc.element.fields = Alternatives<T>::items;
            desc.element.field_count = std::extent_v<decltype(Alternatives<T>::items)>;
        } else {
            desc.element = field<typename Ops::Element>(nullptr, 0);
        }
        if constexpr (containerKind<T>() == TSR_FIELD_MAP) {
            desc.key = field<typename T::key_type>(nullptr, 0);
        }
    }
}

template <class T>
TESSERA_LOCAL inline constexpr tsr_field_desc fieldDesc = [] {
    tsr_field_desc desc{};
    desc.struct_size = sizeof desc;
    desc.complete = &completeField<T>;
    return desc;
}();

template <class T>
constexpr tsr_field field(const char* name, std::size_t offset, std::size_t count) noexcept {
    static_assert(std::is_object_v<T> && !std::is_const_v<T>,
                  "a load must write to a field, so it can be neither const nor a reference");
    if constexpr (std::is_array_v<T>) {
        return field<std::remove_extent_t<T>>(name, offset, count * std::extent_v<T>);
    } else if constexpr (compiles<TraitsAs, T>) {
        static_assert(sizeof(TraitsAs<T>) == sizeof(T),
                      "FieldTraits<T>::As must have the size of T");
        return field<TraitsAs<T>>(name, offset, count);
    } else if constexpr (compiles<ArrayLike, T> && !isListed<T>) {
        return field<typename T::value_type>(name, offset, count * std::tuple_size<T>::value);
    } else {
        tsr_field made{name, TSR_FIELD_STRUCT, offset, count, sizeof(T), nullptr,
                       0,    nullptr,          nullptr};
        if constexpr (isListed<T>) {
            made.fields = fieldList<T>.items;
            made.field_count = sizeof fieldList<T>.items / sizeof(tsr_field);
        } else if constexpr (std::is_same_v<T, Entity>) {
            made.kind = TSR_FIELD_ENTITY;
        } else if constexpr (compiles<StringLike, T>) {
            made.kind = TSR_FIELD_STRING;
            made.get_string = &getString<T>;
            made.set_string = &setString<T>;
        } else if constexpr (compiles<PairLike, T>) {
            made.fields = pairFields<T>.items;
            made.field_count = 2;
        } else if constexpr (hasEnumerators<T> || compiles<TraitsEnumerators, T> ||
                             containerKind<T>() != 0) {
            made.kind = std::is_enum_v<T> ? TSR_FIELD_ENUM : containerKind<T>();
            made.fields = &fieldDesc<T>.element;
        } else {
            static_assert((std::is_arithmetic_v<T> || std::is_enum_v<T>)&&sizeof(T) <= 8,
                          "a field must be a number, an enum, an Entity, a std::string, a struct "
                          "with TESSERA_FIELDS "
                          "of its own, a type with tessera::FieldTraits, or an array or a "
                          "container of these");
            made.kind = std::is_same_v<T, char> ? TSR_FIELD_CHAR : numberKind<T>();
        }
        return made;
    }
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
