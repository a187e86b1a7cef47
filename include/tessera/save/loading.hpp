// What the core calls during a save or a load: the stream, and the caller's callbacks.
#ifndef TESSERA_SAVE_LOADING_HPP
#define TESSERA_SAVE_LOADING_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <exception>
#include <type_traits>

#include "named_types.hpp"

namespace tessera::detail {

/// A stream as the core's callbacks use it.
template <class Stream>
struct TESSERA_LOCAL Channel {
    Stream& stream;
    std::exception_ptr thrown = nullptr;
    bool ended = false;

    static tsr_status write(const void* bytes, std::size_t size, void* self) noexcept {
        Channel& channel = *static_cast<Channel*>(self);
        return guarded(channel.thrown, [&] {
            channel.stream.write(static_cast<const char*>(bytes),
                                 static_cast<std::ptrdiff_t>(size));
            return channel.stream.fail() ? TSR_ERR_IO : TSR_OK;
        });
    }

    static tsr_status read(void* bytes, std::size_t room, std::size_t* size, void* self) noexcept {
        Channel& channel = *static_cast<Channel*>(self);
        if (channel.ended || channel.stream.fail()) {
            return channel.ended ? TSR_OK : TSR_ERR_IO;
        }
        return guarded(channel.thrown, [&] {
            channel.stream.read(static_cast<char*>(bytes), static_cast<std::ptrdiff_t>(room));
            *size = static_cast<std::size_t>(channel.stream.gcount());
            channel.ended = *size < room;
            return channel.stream.bad() ? TSR_ERR_IO : TSR_OK;
        });
    }

    /// As `read`, for a text whose end is no failure, whatever exceptions the stream is set to
    /// throw.
    static tsr_status readText(void* bytes, std::size_t room, std::size_t* size,
                               void* self) noexcept {
        Channel& channel = *static_cast<Channel*>(self);
        Stream& stream = channel.stream;
        const auto throwing = stream.exceptions();
        return guarded(channel.thrown, [&] {
            stream.exceptions(Stream::goodbit);
            const tsr_status status = read(bytes, room, size, self);
            if (status == TSR_OK) {
                stream.clear();
            }
            stream.exceptions(throwing);
            return status;
        });
    }
};

/// What the core calls during one load. A callback of the caller's is `nullptr` if it gave none.
template <class Self, class OnMerged, class OnSkipped, class OnNamed>
struct TESSERA_LOCAL LoadCallbacks {
    Self& world;
    OnMerged& onMerged;
    OnSkipped& onSkipped;
    OnNamed& onNamed;
    /// Why a type could not be registered.
    tsr_status refusal = TSR_OK;

    void giveTo(tsr_load_options& options) noexcept {
        options.user_data = this;
        options.register_type = &registerType;
        options.knows_system = &knowsSystem;
        options.add_system = &addSystem;
        if constexpr (!std::is_null_pointer_v<std::decay_t<OnMerged>>) {
            options.on_merged = &tellMerged;
        }
        if constexpr (!std::is_null_pointer_v<std::decay_t<OnSkipped>>) {
            options.on_skipped = &tellSkipped;
        }
        if constexpr (!std::is_null_pointer_v<std::decay_t<OnNamed>>) {
            options.on_named = &tellNamed;
        }
    }

    static LoadCallbacks& of(void* self) noexcept { return *static_cast<LoadCallbacks*>(self); }

    static tsr_status registerType(tsr_world* handle, const char* name, void* self) noexcept {
        return calledBack(handle, [&] {
            if (const NamedType* type = findNamedType(name)) {
                of(self).refusal = static_cast<tsr_status>(type->use(of(self).world).status());
            }
            return of(self).refusal;
        });
    }

    static bool knowsSystem(const char* name, void* /*self*/) noexcept {
        return Self::isSystemRegistered(name);
    }

    static tsr_status addSystem(tsr_world* handle, const char* name, void* self) noexcept {
        return calledBack(handle, [&] {
            return static_cast<tsr_status>(of(self).world.addSystem(name).status());
        });
    }

    static tsr_status tellMerged(tsr_entity saved, tsr_entity created, void* self) noexcept {
        return calledBack(of(self).world.native(), [&] {
            of(self).onMerged(Entity(saved), Entity(created));
            return TSR_OK;
        });
    }

    static tsr_status tellNamed(const char* name, tsr_entity entity, void* self) noexcept {
        return calledBack(of(self).world.native(), [&] {
            of(self).onNamed(name, Entity(entity));
            return TSR_OK;
        });
    }
    static tsr_status tellSkipped(const tsr_skipped* skipped, void* self) noexcept {
        return calledBack(of(self).world.native(), [&] {
            of(self).onSkipped(*skipped);
            return TSR_OK;
        });
    }
};

/// The first of the callbacks that takes `Args`, or else `nullptr`.
template <class... Args>
constexpr std::nullptr_t callbackFor() noexcept {
    return nullptr;
}
template <class... Args, class First, class... Others>
constexpr decltype(auto) callbackFor(First& first, Others&... others) noexcept {
    if constexpr (std::is_invocable_v<First&, Args...>) {
        return (first);
    } else {
        return callbackFor<Args...>(others...);
    }
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
