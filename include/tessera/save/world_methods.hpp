// The members of World that save, load, snapshot and restore it.
#ifndef TESSERA_SAVE_WORLD_METHODS_HPP
#define TESSERA_SAVE_WORLD_METHODS_HPP

#include <cstddef>
#include <cstdint>
#include <exception>
#include <iosfwd>
#include <vector>

#include "describe.hpp"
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
struct Channel {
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

/// `Self` is `World`. The streams' `Char` is `char`: as a parameter, it spares the files that save
/// nothing from including them.
template <class Self>
class SaveMethods {
public:
    /// Writes the whole world, less what is transient, to a stream in binary mode, and flushes it.
    template <class Char>
    Outcome save(std::basic_ostream<Char>& out) const {
        Channel<std::basic_ostream<Char>> channel{out};
        tsr_error error;
        settleReading(tsr_world_save(owner(), &channel.write, &channel, &error));
        rethrow(channel.thrown);
        return error.status == TSR_OK && out.flush().fail() ? Outcome(Status::Io) : Outcome(error);
    }

    /// Replaces the world with a save, whose handles it keeps, or changes nothing. It knows the
    /// types and systems of this module's `RegisterClass` and `RegisterSystem` objects too.
    template <class Char>
    TESSERA_PER_MODULE Outcome load(std::basic_istream<Char>& in, const LoadOptions& options = {}) {
        tsr_load_options converted = convert(options);
        converted.user_data = static_cast<Self*>(this);
        converted.knows_system = &knowsSystem;
        converted.add_system = &addSavedSystem;
        return read(in, converted);
    }

    /// Adds a save's entities as new ones, and points their `Entity` fields at the new handles.
    template <class Char>
    TESSERA_PER_MODULE Outcome merge(std::basic_istream<Char>& in,
                                     const LoadOptions& options = {}) {
        tsr_load_options converted = convert(options);
        converted.flags |= TSR_LOAD_MERGE;
        return read(in, converted);
    }

    /// As above, and then calls `onMerged(Entity saved, Entity created)` for each of them.
    template <class Char, class OnMerged>
    TESSERA_PER_MODULE Outcome merge(std::basic_istream<Char>& in, const LoadOptions& options,
                                     OnMerged&& onMerged) {
        auto tell = [&](tsr_entity saved, tsr_entity created) {
            return calledBack(owner(), [&] {
                onMerged(Entity(saved), Entity(created));
                return TSR_OK;
            });
        };
        tsr_load_options converted = convert(options);
        converted.flags |= TSR_LOAD_MERGE;
        converted.user_data = &tell;
        converted.on_merged = [](tsr_entity saved, tsr_entity created, void* user) noexcept {
            return (*static_cast<decltype(tell)*>(user))(saved, created);
        };
        return read(in, converted);
    }

    /// Copies the world, less what is transient. The result is false if that was refused.
    Snapshot snapshot() {
        Snapshot made;
        snapshot(made);
        return made;
    }

    /// Copies the world into an empty snapshot or one of its own, reusing the memory. A failure
    /// leaves the earlier copy.
    Outcome snapshot(Snapshot& into) {
        into.outcome_ = into.outcome();
        const tsr_status made =
            into.handle_ != nullptr ? TSR_OK : tsr_snapshot_new(owner(), &into.handle_);
        tsr_error error;
        if (made == TSR_OK) {
            settle(owner(), tsr_world_snapshot(owner(), into.handle_, &error));
        }
        const Outcome outcome =
            made == TSR_OK ? Outcome(error) : Outcome(static_cast<Status>(made));
        if (!into.outcome_) {
            into.outcome_ = outcome;
        }
        return outcome;
    }

    /// Rolls the world back, handles included, or changes nothing. No hook runs.
    Outcome restore(const Snapshot& from) {
        tsr_error error;
        settle(owner(), tsr_world_restore(owner(), from.handle_, &error));
        return Outcome(error);
    }

    /// Equal for worlds with equal entities, links, components and singletons.
    Checksum checksum() const {
        std::uint64_t value = 0;
        tsr_error error;
        settleReading(tsr_world_checksum(owner(), &value, &error));
        return {value, Outcome(error)};
    }

    /// The described fields of a type, with those of nested structs in their place.
    template <class Fields = std::vector<tsr_field>>
    Fields typeFields(TypeId type) const {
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

    static std::exception_ptr exchangeFailure(const tsr_world* world,
                                              std::exception_ptr next) noexcept {
        const Binding* binding = bindingOf(world);
        SaveMethods* bound = binding != nullptr ? static_cast<Self*>(binding->world) : nullptr;
        return bound != nullptr ? bound->serializeFailure_.exchange(std::move(next)) : nullptr;
    }

    /// As `settle`, for the calls that several threads may make at once.
    void settleReading(tsr_status status) const {
        if (status == TSR_ERR_CALLBACK) {
            std::exception_ptr thrown = exchangeFailure(owner(), nullptr);
            rethrow(thrown);
        }
    }

    static tsr_load_options convert(const LoadOptions& options) noexcept {
        tsr_load_options converted{};
        converted.struct_size = sizeof converted;
        // In C, zero stands for the default.
        converted.memory_limit = options.memoryLimit != 0 ? options.memoryLimit : 1;
        converted.flags = options.skipUnknown ? TSR_LOAD_SKIP_UNKNOWN : 0U;
        return converted;
    }

    TESSERA_PER_MODULE static bool knowsSystem(const char* name, void* /*self*/) noexcept {
        return Self::isSystemRegistered(name);
    }

    TESSERA_PER_MODULE static tsr_status addSavedSystem(tsr_world* world, const char* name,
                                                        void* self) noexcept {
        return calledBack(world, [&] {
            return static_cast<tsr_status>(static_cast<Self*>(self)->addSystem(name).status());
        });
    }

    template <class Stream>
    TESSERA_PER_MODULE Outcome read(Stream& in, const tsr_load_options& options) {
        if (const BoolResult added = static_cast<Self*>(this)->addRegisteredTypes(); !added) {
            return Outcome(added.status());
        }
        Channel<Stream> channel{in};
        tsr_error error;
        settle(owner(), tsr_world_load(owner(), &channel.read, &channel, &options, &error));
        rethrow(channel.thrown);
        return Outcome(error);
    }

    SharedFailure serializeFailure_;
};

} // namespace detail
} // namespace tessera

#endif
