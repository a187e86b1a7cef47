// The members of World that reach components with no C++ type at hand.
#ifndef TESSERA_SAVE_FIELD_METHODS_HPP
#define TESSERA_SAVE_FIELD_METHODS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <string_view>
#include <type_traits>

#include "../result.hpp"
#include "named_types.hpp"

namespace tessera {

/// In place of an entity, has the calls on fields use the type's singleton.
TESSERA_PER_MODULE inline constexpr Entity singletonOwner{TSR_SINGLETON};

namespace detail {

/// A parameter that takes a C string or a `std::string`.
struct CString {
    CString(const char* given) noexcept : text(given) {}
    template <class String, class = decltype(std::declval<const String&>().c_str())>
    CString(const String& given) noexcept : text(given.c_str()) {}

    const char* text;
};

/// Calls a visitor for the core. It may return false to stop.
template <class Visit>
struct TESSERA_LOCAL Visitor {
    Visit& visit;
    std::exception_ptr thrown = nullptr;

    template <class Item>
    static tsr_status call(const Item* item, void* self) noexcept {
        Visitor& visitor = *static_cast<Visitor*>(self);
        return guarded(visitor.thrown, [&] {
            if constexpr (std::is_void_v<decltype(visitor.visit(*item))>) {
                visitor.visit(*item);
                return TSR_OK;
            } else {
                return visitor.visit(*item) ? TSR_OK : TSR_DONE;
            }
        });
    }
};

template <class T>
constexpr std::uint32_t basicKind() noexcept {
    if constexpr (std::is_same_v<T, Entity>) {
        return TSR_FIELD_ENTITY;
    } else {
        static_assert(
            (std::is_arithmetic_v<T> || std::is_enum_v<T>)&&sizeof(T) <= 8,
            "a field is read or written as a number, an enum, an Entity or a std::string_view");
        return numberKind<T>();
    }
}

/// `Self` is `World`. A path is like `stats.speed`, `items[2].count`, `scores["bob"]`,
/// `target.value` in an optional, or `shape.Circle` in a variant. Each write counts as an update.
template <class Self>
class FieldMethods {
public:
    /// The type with this name, or `TSR_NO_TYPE`. It registers one that a load would know.
    TESSERA_LOCAL TypeId typeNamed(CString name) {
        const Self& known = asWorld();
        if (name.text != nullptr && known.typeNamed(name) == TSR_NO_TYPE &&
            asWorld().addRegisteredTypes()) {
            if (const NamedType* type = findNamedType(name.text)) {
                return type->use(asWorld()).valueOr(TSR_NO_TYPE);
            }
        }
        return known.typeNamed(name);
    }
    TypeId typeNamed(CString name) const noexcept {
        TypeId type = TSR_NO_TYPE;
        tsr_world_type_named(asWorld().native(), name.text, &type);
        return type;
    }

    /// Adds a default value of the type. Null if that is refused, or if an add hook removed it
    /// again.
    TESSERA_LOCAL void* emplaceDefault(Entity entity, TypeId type) {
        void* value = nullptr;
        static_cast<void>(callExplained(tsr_world_add_default, entity.bits(), type, &value));
        return value;
    }
    /// As `emplaceDefault`, and says why not.
    [[nodiscard]] TESSERA_LOCAL Outcome tryEmplaceDefault(Entity entity, TypeId type) {
        return callExplained(tsr_world_add_default, entity.bits(), type, nullptr);
    }

    /// Reads a field as a number, an enum, an `Entity` or a `std::string_view`, which is good until
    /// the field changes. An enum or a variant gives its name as one.
    template <class T>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Result<T> getField(Entity entity, TypeId type,
                                                          CString path) const noexcept {
        T value{};
        const Outcome outcome = getField(entity, type, path, value);
        return outcome ? Result<T>(value) : outcome.status();
    }
    /// As above, into `value`, and says why not.
    template <class T>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome getField(Entity entity, TypeId type, CString path,
                                                        T& value) const noexcept {
        tsr_error error;
        if constexpr (std::is_same_v<T, std::string_view>) {
            tsr_text text{value.data(), value.size()};
            tsr_world_get_field(asWorld().native(), entity.bits(), type, path.text,
                                TSR_FIELD_STRING, &text, &error);
            value = {text.bytes, text.length};
        } else {
            tsr_world_get_field(asWorld().native(), entity.bits(), type, path.text, basicKind<T>(),
                                &value, &error);
        }
        return Outcome(error);
    }

    /// A string also sets an enum or a variant by name, and a number or a handle by its text.
    template <class T>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome setField(Entity entity, TypeId type, CString path,
                                                        const T& value) {
        if constexpr (std::is_convertible_v<const T&, std::string_view>) {
            const std::string_view view = value;
            const tsr_text text{view.data(), view.size()};
            return callExplained(tsr_world_set_field, entity.bits(), type, path.text,
                                 std::uint32_t{TSR_FIELD_STRING}, &text);
        } else {
            return callExplained(tsr_world_set_field, entity.bits(), type, path.text,
                                 basicKind<T>(), &value);
        }
    }

    /// The number of a field's elements, entries or fields.
    [[nodiscard]] Result<std::size_t> fieldLength(Entity entity, TypeId type,
                                                  CString path) const noexcept {
        std::size_t length = 0;
        const tsr_status status = tsr_world_field_length(asWorld().native(), entity.bits(), type,
                                                         path.text, &length, nullptr);
        return status == TSR_OK ? Result<std::size_t>(length) : static_cast<Status>(status);
    }

    /// Calls `visit(const tsr_field_info&)` for those parts, until it returns false. The path "" is
    /// the whole value. The world can only be read meanwhile.
    template <class Visit>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome eachField(Entity entity, TypeId type, CString path,
                                                         Visit&& visit, std::size_t first = 0,
                                                         std::size_t count = SIZE_MAX) const {
        Visitor<Visit> visitor{visit};
        tsr_error error;
        tsr_world_each_field(asWorld().native(), entity.bits(), type, path.text, first, count,
                             &Visitor<Visit>::template call<tsr_field_info>, &visitor, &error);
        rethrow(visitor.thrown);
        return Outcome(error);
    }

    /// Gives a list or an optional that many elements, or empties a set or a map.
    [[nodiscard]] TESSERA_LOCAL Outcome resizeField(Entity entity, TypeId type, CString path,
                                                    std::size_t length) {
        return callExplained(tsr_world_resize_field, entity.bits(), type, path.text, length);
    }
    /// Adds the entry of a set or a map that the path names.
    [[nodiscard]] TESSERA_LOCAL Outcome insertField(Entity entity, TypeId type, CString path) {
        return callExplained(tsr_world_insert_field, entity.bits(), type, path.text);
    }
    /// Takes out the element or the entry that the path names.
    [[nodiscard]] TESSERA_LOCAL Outcome eraseField(Entity entity, TypeId type, CString path) {
        return callExplained(tsr_world_erase_field, entity.bits(), type, path.text);
    }

protected:
    Self& asWorld() noexcept { return static_cast<Self&>(*this); }
    const Self& asWorld() const noexcept { return static_cast<const Self&>(*this); }

    /// Makes a call that may run callbacks, and explains its failure.
    template <class Function, class... Args>
    TESSERA_LOCAL_MEMBER Outcome callExplained(Function function, Args... args) {
        tsr_error error;
        Call(asWorld().native()).settle(function(asWorld().native(), args..., &error));
        return Outcome(error);
    }
};

} // namespace detail
} // namespace tessera

#include "../detail/macros_restore.hpp"

#endif
