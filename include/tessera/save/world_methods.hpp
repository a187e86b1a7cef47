// The members of World that save, load, snapshot and restore it.
#ifndef TESSERA_SAVE_WORLD_METHODS_HPP
#define TESSERA_SAVE_WORLD_METHODS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <iosfwd>
#include <type_traits>
#include <vector>

#include "describe.hpp"
#include "named_types.hpp"
#include "snapshot.hpp"

namespace tessera {

struct LoadOptions {
    /// Leaves out the types and registered systems that this program does not know.
    bool skipUnknown = false;
    /// The most that reading the save may allocate, in bytes.
    std::size_t memoryLimit = TSR_LOAD_DEFAULT_MEMORY_LIMIT;
};

namespace detail {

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
};

/// What the core calls during one load. A callback of the caller's is `nullptr` if it gave none.
template <class Self, class OnMerged, class OnSkipped>
struct TESSERA_LOCAL LoadCallbacks {
    Self& world;
    OnMerged& onMerged;
    OnSkipped& onSkipped;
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

    static tsr_status tellSkipped(const tsr_skipped* skipped, void* self) noexcept {
        return calledBack(of(self).world.native(), [&] {
            of(self).onSkipped(*skipped);
            return TSR_OK;
        });
    }
};

/// `Self` is `World`. The streams' `Char` is `char`: as a parameter, it spares the files that save
/// nothing from including them.
template <class Self>
class SaveMethods {
public:
    /// Writes the whole world, less what is transient, to a stream in binary mode, and flushes it.
    template <class Char>
    TESSERA_LOCAL_MEMBER Outcome save(std::basic_ostream<Char>& out) const {
        Channel<std::basic_ostream<Char>> channel{out};
        tsr_error error;
        callReading([&] { return tsr_world_save(owner(), &channel.write, &channel, &error); });
        rethrow(channel.thrown);
        return error.status == TSR_OK && out.flush().fail() ? Outcome(Status::Io) : Outcome(error);
    }

    /// Replaces the world with a save, whose handles it keeps, or changes nothing. It knows the
    /// types that this module's `ComponentTraits` and `RegisterClass` objects name, and the systems
    /// of its `RegisterSystem` objects.
    template <class Char>
    TESSERA_LOCAL_MEMBER Outcome load(std::basic_istream<Char>& in,
                                      const LoadOptions& options = {}) {
        return read(in, convert(options), nullptr, nullptr);
    }

    /// As above, and first calls `onSkipped(const tsr_skipped&)` for all that it leaves out. If
    /// that throws, nothing is loaded.
    template <class Char, class OnSkipped>
    TESSERA_LOCAL_MEMBER Outcome load(std::basic_istream<Char>& in, const LoadOptions& options,
                                      OnSkipped&& onSkipped) {
        return read(in, convert(options), nullptr, onSkipped);
    }

    /// Adds a save's entities as new ones, and points the handles in their values at the new ones.
    template <class Char>
    TESSERA_LOCAL_MEMBER Outcome merge(std::basic_istream<Char>& in,
                                       const LoadOptions& options = {}) {
        return read(in, convert(options, TSR_LOAD_MERGE), nullptr, nullptr);
    }

    /// As above, and then calls `onMerged(Entity saved, Entity created)` for each of them.
    template <class Char, class OnMerged>
    TESSERA_LOCAL_MEMBER Outcome merge(std::basic_istream<Char>& in, const LoadOptions& options,
                                       OnMerged&& onMerged) {
        return read(in, convert(options, TSR_LOAD_MERGE), onMerged, nullptr);
    }

    /// As above, with the `onSkipped` of `load`. `onMerged` may be `nullptr`.
    template <class Char, class OnMerged, class OnSkipped>
    TESSERA_LOCAL_MEMBER Outcome merge(std::basic_istream<Char>& in, const LoadOptions& options,
                                       OnMerged&& onMerged, OnSkipped&& onSkipped) {
        return read(in, convert(options, TSR_LOAD_MERGE), onMerged, onSkipped);
    }

    /// Copies the world, less what is transient. The result is false if that was refused.
    TESSERA_LOCAL Snapshot snapshot() {
        Snapshot made;
        snapshot(made);
        return made;
    }

    /// Copies the world into an empty snapshot or one of its own, reusing the memory. A failure
    /// leaves the earlier copy.
    TESSERA_LOCAL Outcome snapshot(Snapshot& into) {
        into.outcome_ = into.outcome();
        const tsr_status made =
            into.handle_ != nullptr ? TSR_OK : tsr_snapshot_new(owner(), &into.handle_);
        tsr_error error;
        if (made == TSR_OK) {
            Call(owner()).settle(tsr_world_snapshot(owner(), into.handle_, &error));
        }
        const Outcome outcome =
            made == TSR_OK ? Outcome(error) : Outcome(static_cast<Status>(made));
        if (!into.outcome_) {
            into.outcome_ = outcome;
        }
        return outcome;
    }

    /// Rolls the world back, handles included, or changes nothing. No hook runs.
    TESSERA_LOCAL Outcome restore(const Snapshot& from) {
        tsr_error error;
        Call(owner()).settle(tsr_world_restore(owner(), from.handle_, &error));
        return Outcome(error);
    }

    /// Equal for worlds with equal entities, links, components and singletons.
    TESSERA_LOCAL Checksum checksum() const {
        std::uint64_t value = 0;
        tsr_error error;
        callReading([&] { return tsr_world_checksum(owner(), &value, &error); });
        return {value, Outcome(error)};
    }

    /// The described fields of a type, with those of nested structs in their place.
    template <class Fields = std::vector<tsr_field>>
    TESSERA_LOCAL_MEMBER Fields typeFields(TypeId type) const {
        std::size_t count = 0;
        tsr_world_type_fields(owner(), type, nullptr, 0, &count);
        Fields fields(count);
        tsr_world_type_fields(owner(), type, fields.data(), fields.size(), &count);
        return fields;
    }

private:
    tsr_world* owner() noexcept { return static_cast<Self*>(this)->native(); }
    const tsr_world* owner() const noexcept { return static_cast<const Self*>(this)->native(); }

    template <class T, class Owner, class Char>
    friend tsr_status serialize(const void* value, tsr_value_writer* writer, void* world) noexcept;

    TESSERA_LOCAL static std::exception_ptr exchangeFailure(const tsr_world* world,
                                                            std::exception_ptr next) noexcept {
        const Binding* binding = bindingOf(world);
        SaveMethods* bound = binding != nullptr ? static_cast<Self*>(binding->world) : nullptr;
        return bound != nullptr ? bound->serializeFailure_.exchange(std::move(next)) : nullptr;
    }

    /// As `Call`, for the calls that several threads may make at once.
    template <class Work>
    TESSERA_LOCAL_MEMBER void callReading(Work work) const {
        // A C call of this thread may have left one.
        exchangeFailure(owner(), nullptr);
        if (work() != TSR_OK) {
            std::exception_ptr thrown = exchangeFailure(owner(), nullptr);
            rethrow(thrown);
        }
    }

    static tsr_load_options convert(const LoadOptions& options, std::uint32_t flags = 0) noexcept {
        tsr_load_options converted{};
        converted.struct_size = sizeof converted;
        // In C, zero stands for the default.
        converted.memory_limit = options.memoryLimit != 0 ? options.memoryLimit : 1;
        converted.flags = flags | (options.skipUnknown ? TSR_LOAD_SKIP_UNKNOWN : 0U);
        return converted;
    }

    template <class Stream, class OnMerged, class OnSkipped>
    TESSERA_LOCAL_MEMBER Outcome read(Stream& in, tsr_load_options options, OnMerged&& onMerged,
                                      OnSkipped&& onSkipped) {
        Self& world = *static_cast<Self*>(this);
        if (const BoolResult added = world.addRegisteredTypes(); !added) {
            return Outcome(added.status());
        }
        LoadCallbacks<Self, OnMerged, OnSkipped> callbacks{world, onMerged, onSkipped};
        callbacks.giveTo(options);
        Channel<Stream> channel{in};
        tsr_error error;
        Call(owner()).settle(tsr_world_load(owner(), &channel.read, &channel, &options, &error));
        rethrow(channel.thrown);
        error.status = callbacks.refusal != TSR_OK ? callbacks.refusal : error.status;
        return Outcome(error);
    }

    SharedFailure serializeFailure_;
};

} // namespace detail
} // namespace tessera

#include "../detail/macros_restore.hpp"

#endif
