// Parallel loops, and sections for the host's own job system.
#ifndef TESSERA_SYSTEMS_PARALLEL_HPP
#define TESSERA_SYSTEMS_PARALLEL_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>

#include "pass.hpp"

namespace tessera {

/// What an executor is to call, once with each number below the count that it is given.
class Task {
public:
    Task(tsr_task_fn run, void* data) noexcept : run_(run), data_(data) {}

    void operator()(std::size_t number) const noexcept { run_(data_, number); }

private:
    tsr_task_fn run_;
    void* data_;
};

namespace detail {

inline Result<CommandReport> reportOf(tsr_status status, const CommandReport& report) noexcept {
    if (status != TSR_OK) {
        return static_cast<Status>(status);
    }
    return report;
}

} // namespace detail

/// While it is open, its world refuses changes, and any threads may run its slices. It must not
/// outlive that world.
class ParallelSection {
public:
    TESSERA_LOCAL ParallelSection(tsr_world* world, std::size_t sliceCount) noexcept
        : world_(world) {
        // Nothing is left pending for `end` to take for its own.
        detail::Call call(world);
        status_ = tsr_world_begin_parallel(world, sliceCount, &id_);
        call.end();
        sliceCount_ = status_ == TSR_OK ? sliceCount : 0;
    }
    ParallelSection(const ParallelSection&) = delete;
    ParallelSection& operator=(const ParallelSection&) = delete;

    /// Without `end`, as after an exception, the commands are discarded.
    ~ParallelSection() {
        if (id_ != 0) {
            tsr_world_end_parallel(world_, id_, false, nullptr);
        }
    }

    /// Whether it is open.
    explicit operator bool() const noexcept { return id_ != 0; }
    /// Why it could not be opened.
    Status status() const noexcept { return static_cast<Status>(status_); }
    std::size_t sliceCount() const noexcept { return sliceCount_; }
    tsr_section native() const noexcept { return id_; }
    const tsr_world* nativeWorld() const noexcept { return world_; }

    /// One slice's buffer, which is good while the section is open.
    Commands commands(std::size_t slice) const noexcept {
        tsr_pass pass;
        tsr_world_slice(world_, id_, slice, nullptr, 0, &pass);
        return Commands::borrow(pass.commands);
    }

    /// Closes it, once no slice is running, and applies the commands in the order of the slices.
    TESSERA_LOCAL Result<CommandReport> end() {
        CommandReport report{};
        detail::Call call(world_);
        const tsr_status status = tsr_world_end_parallel(world_, id_, true, &report);
        id_ = status == TSR_ERR_BUSY ? id_ : 0;
        return detail::reportOf(call.settle(status), report);
    }

private:
    tsr_world* world_;
    tsr_section id_ = 0;
    tsr_status status_;
    std::size_t sliceCount_;
};

namespace detail {

/// Each slice keeps its own exception, so that which one is thrown does not depend on timing.
TESSERA_LOCAL inline Result<CommandReport> runSlices(const tsr_pass& whole, PassWork work,
                                                     void* data) {
    struct Slices {
        PassWork work;
        void* data;
        std::exception_ptr failures[TSR_MAX_SLICES];

        static tsr_status run(const tsr_pass* pass, void* self) noexcept {
            Slices& slices = *static_cast<Slices*>(self);
            return guarded(slices.failures[pass->slice],
                           [&] { return slices.work(*pass, slices.data); });
        }
    } slices{work, data, {}};
    CommandReport report{};
    const tsr_status status =
        Call(whole.world).settle(tsr_pass_run_parallel(&whole, &Slices::run, &slices, &report));
    for (std::exception_ptr& failure : slices.failures) {
        rethrow(failure);
    }
    return reportOf(status, report);
}

template <PassMode Mode, class... Terms, class Body>
TESSERA_LOCAL Result<CommandReport> eachParallel(tsr_world* world, const tsr_query* query,
                                                 Body& body) {
    static_assert(sizeof...(Terms) != 0, "a parallel loop needs a term");
    const FoundTerms<Terms...> found(world, query);
    tsr_pass whole;
    if (const tsr_status status = found.whole(world, whole); status != TSR_OK) {
        return static_cast<Status>(status);
    }
    struct Borrowed {
        Body& body;
    } borrowed{body};
    const PassWork work = [](const tsr_pass& pass, void* data) {
        return runPass<Mode, Terms...>(pass, static_cast<Borrowed*>(data)->body);
    };
    return runSlices(whole, work, &borrowed);
}

template <PassMode Mode, class... Terms, class Body>
TESSERA_LOCAL BoolResult eachInSlice(const tsr_query* query, const ParallelSection& section,
                                     std::size_t slice, Body& body) {
    static_assert(sizeof...(Terms) != 0, "a parallel loop needs a term");
    const tsr_world* world = worldOf(query);
    if (world != section.nativeWorld()) {
        return Status::Mismatch;
    }
    const FoundTerms<Terms...> found(world, query);
    tsr_pass pass;
    const tsr_status status =
        tsr_world_slice(world, section.native(), slice, found.terms, sizeof...(Terms), &pass);
    return static_cast<Status>(status != TSR_OK ? status : runPass<Mode, Terms...>(pass, body));
}

} // namespace detail
} // namespace tessera

#include "../detail/macros_restore.hpp"

#endif
