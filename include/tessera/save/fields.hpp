// TESSERA_FIELDS: which members of a type are saved, and under what names.
#ifndef TESSERA_SAVE_FIELDS_HPP
#define TESSERA_SAVE_FIELDS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "../detail/binding.hpp"
#include "../entity.hpp"
#include "../traits.hpp"

/// Lists up to 32 members of a type: `TESSERA_FIELDS(Unit, name, health, target);`
///
/// It goes right after the type: in its namespace, in `tessera` or at global scope; or, with
/// `friend` in front, inside it. A member is a number, an enum, an `Entity`, a `std::string`, a
/// struct that has such a list, or an array of any of these.
#define TESSERA_FIELDS(Type, ...)                                                                  \
    constexpr auto tesseraFields(::tessera::detail::FieldsOf<Type>, int) noexcept {                \
        using TesseraOwner = Type;                                                                 \
        static_assert(::tessera::detail::isListed<TesseraOwner>,                                   \
                      "TESSERA_FIELDS has no effect here: put it right after the type, in the "    \
                      "type's own namespace or at global scope, or inside the type as a friend");  \
        TESSERA_ANY_OFFSETS_BEGIN                                                                  \
        return ::tessera::detail::listFields(TESSERA_EACH_FIELD(__VA_ARGS__));                     \
        TESSERA_ANY_OFFSETS_END                                                                    \
    }                                                                                              \
    static_assert(true)

// Every compiler knows the offset of a member that is not in a virtual base.
#if defined(__GNUC__)
#define TESSERA_ANY_OFFSETS_BEGIN                                                                  \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"")
#define TESSERA_ANY_OFFSETS_END _Pragma("GCC diagnostic pop")
#else
#define TESSERA_ANY_OFFSETS_BEGIN
#define TESSERA_ANY_OFFSETS_END
#endif

// MSVC's older preprocessor needs the extra pass to split __VA_ARGS__.
#define TESSERA_RESCAN(tokens) tokens
#define TESSERA_F1(m)                                                                              \
    ::tessera::detail::field<decltype(TesseraOwner::m)>(#m, offsetof(TesseraOwner, m))
#define TESSERA_F2(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F1(__VA_ARGS__))
#define TESSERA_F3(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F2(__VA_ARGS__))
#define TESSERA_F4(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F3(__VA_ARGS__))
#define TESSERA_F5(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F4(__VA_ARGS__))
#define TESSERA_F6(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F5(__VA_ARGS__))
#define TESSERA_F7(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F6(__VA_ARGS__))
#define TESSERA_F8(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F7(__VA_ARGS__))
#define TESSERA_F9(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F8(__VA_ARGS__))
#define TESSERA_F10(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F9(__VA_ARGS__))
#define TESSERA_F11(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F10(__VA_ARGS__))
#define TESSERA_F12(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F11(__VA_ARGS__))
#define TESSERA_F13(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F12(__VA_ARGS__))
#define TESSERA_F14(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F13(__VA_ARGS__))
#define TESSERA_F15(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F14(__VA_ARGS__))
#define TESSERA_F16(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F15(__VA_ARGS__))
#define TESSERA_F17(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F16(__VA_ARGS__))
#define TESSERA_F18(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F17(__VA_ARGS__))
#define TESSERA_F19(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F18(__VA_ARGS__))
#define TESSERA_F20(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F19(__VA_ARGS__))
#define TESSERA_F21(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F20(__VA_ARGS__))
#define TESSERA_F22(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F21(__VA_ARGS__))
#define TESSERA_F23(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F22(__VA_ARGS__))
#define TESSERA_F24(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F23(__VA_ARGS__))
#define TESSERA_F25(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F24(__VA_ARGS__))
#define TESSERA_F26(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F25(__VA_ARGS__))
#define TESSERA_F27(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F26(__VA_ARGS__))
#define TESSERA_F28(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F27(__VA_ARGS__))
#define TESSERA_F29(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F28(__VA_ARGS__))
#define TESSERA_F30(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F29(__VA_ARGS__))
#define TESSERA_F31(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F30(__VA_ARGS__))
#define TESSERA_F32(m, ...) TESSERA_F1(m), TESSERA_RESCAN(TESSERA_F31(__VA_ARGS__))
#define TESSERA_33RD(m1, m2, m3, m4, m5, m6, m7, m8, m9, m10, m11, m12, m13, m14, m15, m16, m17,   \
                     m18, m19, m20, m21, m22, m23, m24, m25, m26, m27, m28, m29, m30, m31, m32,    \
                     chosen, ...)                                                                  \
    chosen
#define TESSERA_EACH_FIELD(...)                                                                    \
    TESSERA_RESCAN(TESSERA_RESCAN(TESSERA_33RD(                                                    \
        __VA_ARGS__, TESSERA_F32, TESSERA_F31, TESSERA_F30, TESSERA_F29, TESSERA_F28, TESSERA_F27, \
        TESSERA_F26, TESSERA_F25, TESSERA_F24, TESSERA_F23, TESSERA_F22, TESSERA_F21, TESSERA_F20, \
        TESSERA_F19, TESSERA_F18, TESSERA_F17, TESSERA_F16, TESSERA_F15, TESSERA_F14, TESSERA_F13, \
        TESSERA_F12, TESSERA_F11, TESSERA_F10, TESSERA_F9, TESSERA_F8, TESSERA_F7, TESSERA_F6,     \
        TESSERA_F5, TESSERA_F4, TESSERA_F3, TESSERA_F2, TESSERA_F1, unused))(__VA_ARGS__))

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

template <std::size_t Count>
struct FieldList {
    tsr_field items[Count];
};

template <class... Fields>
constexpr FieldList<sizeof...(Fields)> listFields(Fields... fields) noexcept {
    return {{fields...}};
}

template <class T>
TESSERA_LOCAL inline constexpr auto fieldList = tesseraFields(FieldsOf<T>(), 0);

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
constexpr tsr_field field(const char* name, std::size_t offset, std::size_t count = 1) noexcept {
    static_assert(std::is_object_v<T> && !std::is_const_v<T>,
                  "a load must write to a field, so it can be neither const nor a reference");
    if constexpr (std::is_array_v<T>) {
        return field<std::remove_extent_t<T>>(name, offset, count * std::extent_v<T>);
    } else if constexpr (compiles<ArrayLike, T> && !isListed<T>) {
        return field<typename T::value_type>(name, offset, count * std::tuple_size<T>::value);
    } else {
        tsr_field made{name, 0, offset, count, sizeof(T), nullptr, 0, nullptr, nullptr};
        if constexpr (isListed<T>) {
            made.kind = TSR_FIELD_STRUCT;
            made.fields = fieldList<T>.items;
            made.field_count = sizeof fieldList<T>.items / sizeof(tsr_field);
        } else if constexpr (std::is_same_v<T, Entity>) {
            made.kind = TSR_FIELD_ENTITY;
        } else if constexpr (compiles<StringLike, T>) {
            made.kind = TSR_FIELD_STRING;
            made.get_string = &getString<T>;
            made.set_string = &setString<T>;
        } else {
            static_assert((std::is_arithmetic_v<T> || std::is_enum_v<T>)&&sizeof(T) <= 8,
                          "a field must be a number, an enum, an Entity, a std::string, a struct "
                          "with TESSERA_FIELDS of its own, or an array of these");
            made.kind = numberKind<T>();
        }
        return made;
    }
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
