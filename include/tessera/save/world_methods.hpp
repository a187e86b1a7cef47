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
#include "field_methods.hpp"
#include "loading.hpp"
#include "snapshot.hpp"

namespace tessera {

struct LoadOptions {
    /// Leaves out the types and registered systems that this program does not know.
    bool skipUnknown = false;
    /// The most that reading the save may allocate, in bytes.
    std::size_t memoryLimit = TSR_LOAD_DEFAULT_MEMORY_LIMIT;
};

struct RestoreOptions {
    /// Runs hooks and observers as a load does: for the removal of all that goes, and then for the
    /// addition of all that comes.
    bool runHooks = false;
};

struct CopyOptions {
    /// As in `RestoreOptions`.
    bool runHooks = true;
};

namespace detail {

struct Comparison;

/// `Self` is `World`. The streams' `Char` is `char`: as a parameter, it spares the files that save
/// nothing from including them.
template <class Self>
class SaveMethods : public FieldMethods<Self> {
public:
    /// Writes the whole world, less what is transient, to a stream in binary mode, and flushes it.
    template <class Char>
    TESSERA_LOCAL_MEMBER Outcome save(std::basic_ostream<Char>& out) const {
        return write(out, tsr_world_save);
    }
    /// The same for `root` and its descendants alone, which a merge makes a copy of.
    template <class Char>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome save(std::basic_ostream<Char>& out,
                                                    Entity root) const {
        return write(out, tsr_world_save_subtree, root.bits());
    }

    /// Writes the world, or a subtree, as a scene in JSON. Each type needs a name and its fields.
    template <class Char>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome saveJson(std::basic_ostream<Char>& out) const {
        return write(out, tsr_world_save_json);
    }
    template <class Char>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome saveJson(std::basic_ostream<Char>& out,
                                                        Entity root) const {
        return write(out, tsr_world_save_subtree_json, root.bits());
    }

    /// As `load` and `merge`, for a scene in JSON, which is read to the stream's end. The callbacks
    /// are any of theirs, and `onNamed(const char* id, Entity)` for each id that is a name.
    template <class Char, class... Callbacks>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome loadJson(std::basic_istream<Char>& in,
                                                        const LoadOptions& options = {},
                                                        Callbacks&&... callbacks) {
        return readJson(in, convert(options, TSR_LOAD_JSON), callbacks...);
    }
    template <class Char, class... Callbacks>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome mergeJson(std::basic_istream<Char>& in,
                                                         const LoadOptions& options = {},
                                                         Callbacks&&... callbacks) {
        return readJson(in, convert(options, TSR_LOAD_JSON | TSR_LOAD_MERGE), callbacks...);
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

    /// Copies `root` and its descendants from `source`, which may be this world, less what is
    /// transient. Handles among them follow the copy; others are kept, or are null in another
    /// world. `why`, if it is given, gets the words of a failure.
    [[nodiscard]] TESSERA_LOCAL Result<Entity>
    instantiate(const Self& source, Entity root, Entity parent = {}, Outcome* why = nullptr) {
        tsr_entity copy = TSR_NULL_ENTITY;
        const Outcome outcome = this->callExplained(tsr_world_instantiate, source.native(),
                                                    root.bits(), parent.bits(), &copy);
        if (why != nullptr) {
            *why = outcome;
        }
        return outcome ? Result<Entity>(Entity(copy)) : outcome.status();
    }

    /// Makes this world equal to `source`, less what is transient, with the same handles now and
    /// next. It keeps its own systems and observers, and gets the default systems of new types.
    [[nodiscard]] TESSERA_LOCAL Outcome copyFrom(const Self& source,
                                                 const CopyOptions& options = {}) {
        return this->callExplained(tsr_world_copy_from, source.native(),
                                   options.runHooks ? TSR_REPLACE_RUN_HOOKS : 0U);
    }

    /// Copies the world, less what is transient. The result is false if that was refused.
    TESSERA_LOCAL Snapshot snapshot() {
        Snapshot made;
        static_cast<void>(snapshot(made));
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
    TESSERA_LOCAL Outcome restore(const Snapshot& from) { return restore(from, {}); }
    [[nodiscard]] TESSERA_LOCAL Outcome restore(const Snapshot& from,
                                                const RestoreOptions& options) {
        return this->callExplained(tsr_world_restore_with, from.handle_,
                                   options.runHooks ? TSR_REPLACE_RUN_HOOKS : 0U);
    }

    /// Equal for worlds with equal entities, links, components and singletons.
    TESSERA_LOCAL Checksum checksum() const {
        std::uint64_t value = 0;
        tsr_error error;
        callReading([&] { return tsr_world_checksum(owner(), &value, &error); });
        return {value, Outcome(error)};
    }

    /// Has each update record a checksum at its start and after each system, or stops that.
    [[nodiscard]] Outcome recordChecksums(bool enabled = true) noexcept {
        return Outcome(static_cast<Status>(tsr_world_record_checksums(owner(), enabled)));
    }
    /// Those of the last update, whose names are good until the next. It fails as `Checksum::value`
    /// does if they were not recorded, or one could not be taken.
    template <class Checksums = std::vector<tsr_system_checksum>>
    TESSERA_LOCAL_MEMBER Checksums systemChecksums() const {
        std::size_t count = 0;
        tsr_error error;
        tsr_world_system_checksums(owner(), nullptr, 0, &count, &error);
        Outcome(error).throwIfFailed();
        Checksums all(count);
        tsr_world_system_checksums(owner(), all.data(), all.size(), &count, nullptr);
        return all;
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

    friend struct Comparison;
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

    template <class Stream, class Function, class... Args>
    TESSERA_LOCAL_MEMBER Outcome write(Stream& out, Function function, Args... args) const {
        Channel<Stream> channel{out};
        tsr_error error;
        callReading([&] { return function(owner(), args..., &channel.write, &channel, &error); });
        rethrow(channel.thrown);
        return error.status == TSR_OK && out.flush().fail() ? Outcome(Status::Io) : Outcome(error);
    }

    template <class Stream, class... Callbacks>
    TESSERA_LOCAL_MEMBER Outcome readJson(Stream& in, const tsr_load_options& options,
                                          Callbacks&... callbacks) {
        static_assert(
            ((std::is_invocable_v<Callbacks&, Entity, Entity> ||
              std::is_invocable_v<Callbacks&, const tsr_skipped&> ||
              std::is_invocable_v<Callbacks&, const char*, Entity> ||
              std::is_null_pointer_v<Callbacks>)&&...),
            "a callback takes (Entity, Entity), (const tsr_skipped&) or (const char*, Entity)");
        return read(in, options, callbackFor<Entity, Entity>(callbacks...),
                    callbackFor<const tsr_skipped&>(callbacks...),
                    callbackFor<const char*, Entity>(callbacks...), &Channel<Stream>::readText);
    }

    template <class Stream, class OnMerged, class OnSkipped, class OnNamed = std::nullptr_t>
    TESSERA_LOCAL_MEMBER Outcome read(Stream& in, tsr_load_options options, OnMerged&& onMerged,
                                      OnSkipped&& onSkipped, OnNamed&& onNamed = nullptr,
                                      tsr_read_fn input = &Channel<Stream>::read) {
        Self& world = *static_cast<Self*>(this);
        if (const BoolResult added = world.addRegisteredTypes(); !added) {
            return Outcome(added.status());
        }
        LoadCallbacks<Self, OnMerged, OnSkipped, OnNamed> callbacks{world, onMerged, onSkipped,
                                                                    onNamed};
        callbacks.giveTo(options);
        Channel<Stream> channel{in};
        tsr_error error;
        Call(owner()).settle(tsr_world_load(owner(), input, &channel, &options, &error));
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
