// How a call says why it was refused.
#ifndef TESSERA_RESULT_HPP
#define TESSERA_RESULT_HPP

#include "detail/macros_hide.hpp"

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <type_traits>

#include "detail/config.hpp"

namespace tessera {

/// The C statuses, which tessera.h describes.
enum class Status : tsr_status {
    Ok = TSR_OK,
    NullPointer = TSR_ERR_NULL_POINTER,
    InvalidArgument = TSR_ERR_INVALID_ARGUMENT,
    OutOfMemory = TSR_ERR_OUT_OF_MEMORY,
    Limit = TSR_ERR_LIMIT,
    Stale = TSR_ERR_STALE,
    UnknownType = TSR_ERR_UNKNOWN_TYPE,
    AlreadyPresent = TSR_ERR_ALREADY_PRESENT,
    Absent = TSR_ERR_ABSENT,
    Busy = TSR_ERR_BUSY,
    Vetoed = TSR_ERR_VETOED,
    Callback = TSR_ERR_CALLBACK,
    NotCopyable = TSR_ERR_NOT_COPYABLE,
    WrongLayout = TSR_ERR_WRONG_LAYOUT,
    Conflict = TSR_ERR_CONFLICT,
    Cycle = TSR_ERR_CYCLE,
    Full = TSR_ERR_FULL,
    OutOfRange = TSR_ERR_OUT_OF_RANGE,
    NeedsCommit = TSR_ERR_NEEDS_COMMIT,
    Unsupported = TSR_ERR_UNSUPPORTED,
    Panic = TSR_ERR_PANIC,
    Poisoned = TSR_ERR_POISONED,
    Done = TSR_DONE,
    DuplicateName = TSR_ERR_DUPLICATE_NAME,
    UnknownName = TSR_ERR_UNKNOWN_NAME,
    Io = TSR_ERR_IO,
    Corrupt = TSR_ERR_CORRUPT,
    NewerVersion = TSR_ERR_NEWER_VERSION,
    NotSavable = TSR_ERR_NOT_SAVABLE,
    Mismatch = TSR_ERR_MISMATCH,
    NeedsReader = TSR_ERR_NEEDS_READER,
};

/// For files that include Xlib, whose macro hides the name `Status`.
using StatusCode = Status;

/// Thrown only on request: by `throwIfFailed`, or by taking the value of a failed result.
class Error : public std::exception {
public:
    explicit Error(const tsr_error& error) noexcept : error_(error) {}

    Status status() const noexcept { return static_cast<Status>(error_.status); }
    const char* what() const noexcept override { return error_.message; }

private:
    tsr_error error_;
};

/// Success, or a failure with its explanation.
class TESSERA_CHECKED Outcome {
public:
    explicit Outcome(const tsr_error& error) noexcept : error_(error) {}

    explicit Outcome(Status status = Status::Ok) noexcept {
        error_.status = static_cast<tsr_status>(status);
        const char* text = status == Status::Ok ? "" : tsr_status_message(error_.status);
        std::snprintf(error_.message, sizeof error_.message, "%s", text);
    }

    operator bool() const noexcept { return error_.status == TSR_OK; }
    Status status() const noexcept { return static_cast<Status>(error_.status); }
    const char* message() const noexcept { return error_.message; }

    /// Throws `Error`. In a build without exceptions, it stops the program with the message.
    TESSERA_LOCAL void throwIfFailed() const {
        if (error_.status != TSR_OK) {
#if TESSERA_EXCEPTIONS
            throw Error(error_);
#else
            std::fprintf(stderr, "tessera: %s\n", error_.message);
            std::abort();
#endif
        }
    }

private:
    tsr_error error_{};
};

template <class T>
class Result;

/// Success, or the status of a failure.
template <>
class TESSERA_CHECKED Result<void> {
public:
    Result(Status status = Status::Ok) noexcept : status_(status) {}

    explicit operator bool() const noexcept { return status_ == Status::Ok; }
    Status status() const noexcept { return status_; }
    const char* message() const noexcept {
        return tsr_status_message(static_cast<tsr_status>(status_));
    }

    TESSERA_LOCAL void throwIfFailed() const {
        if (status_ != Status::Ok) {
            Outcome(status_).throwIfFailed();
        }
    }

private:
    Status status_;
};

using BoolResult = Result<void>;

/// A pointer, a reference wrapper or a handle; or the status of a failure.
template <class T>
class TESSERA_CHECKED Result : public Result<void> {
    static_assert(std::is_trivially_copyable_v<T>, "a Result holds only trivially copyable values");

public:
    Result(T value) noexcept : value_(value) {}
    /// A success needs a value, so `Status::Ok` is taken for `InvalidArgument`.
    Result(Status failure) noexcept
        : Result<void>(failure == Status::Ok ? Status::InvalidArgument : failure), nothing_() {}

    /// Calls `throwIfFailed` first, as `*` and `->` do.
    TESSERA_LOCAL T value() const {
        throwIfFailed();
        return value_;
    }
    T valueOr(T otherwise) const noexcept { return *this ? value_ : otherwise; }
    TESSERA_LOCAL T operator*() const { return value(); }
    /// Reaches through a pointer, to what it points at.
    TESSERA_LOCAL auto operator->() const {
        throwIfFailed();
        if constexpr (std::is_pointer_v<T>) {
            return value_;
        } else {
            return &value_;
        }
    }

private:
    union {
        T value_;
        char nothing_;
    };
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
