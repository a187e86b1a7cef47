// The streams that Serialize and Deserialize are given.
#ifndef TESSERA_SAVE_STREAMS_HPP
#define TESSERA_SAVE_STREAMS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <utility>

#include "../detail/config.hpp"

namespace tessera::detail {

// `Char` is `char`. As a parameter, it lets only the users of streams pay for them. If the compiler
// finds a stream incomplete here, include <istream> where the component is declared.

/// A buffer that seeks within one value's bytes.
template <class Char>
class TESSERA_LOCAL ValueBuffer : public std::basic_streambuf<Char> {
protected:
    using Traits = std::char_traits<Char>;
    using Letter = typename Traits::int_type;
    using Offset = typename Traits::off_type;
    using Position = typename Traits::pos_type;
    using Ios = std::basic_ios<Char>;

    virtual Offset position() const = 0;
    virtual Offset length() const = 0;
    virtual bool moveTo(Offset target) = 0;

private:
    Position seekoff(Offset offset, typename Ios::seekdir from, typename Ios::openmode) override {
        const Offset base = from == Ios::beg ? 0 : from == Ios::cur ? position() : length();
        const bool moved = offset >= -base && offset <= INT64_MAX - base && moveTo(base + offset);
        return Position(moved ? base + offset : -1);
    }

    Position seekpos(Position target, typename Ios::openmode mode) override {
        return seekoff(Offset(target), Ios::beg, mode);
    }
};

template <class Char>
class TESSERA_LOCAL ValueOutput final : public ValueBuffer<Char> {
    using Base = ValueBuffer<Char>;
    using Count = decltype(std::declval<Base&>().in_avail());
    using typename Base::Letter;
    using typename Base::Offset;
    using typename Base::Traits;

public:
    explicit ValueOutput(tsr_value_writer* writer) : writer_(writer) {}

private:
    Offset position() const override { return position_; }
    Offset length() const override { return length_; }

    bool moveTo(Offset target) override {
        position_ = target <= UINT32_MAX ? target : position_;
        return position_ == target;
    }

    Count xsputn(const Char* bytes, Count size) override {
        // As in a file, writing after a seek past the end leaves zeros between.
        for (const Char zero = 0; length_ < position_ && size > 0; ++length_) {
            if (tsr_value_write(writer_, &zero, 1) != TSR_OK) {
                return 0;
            }
        }
        if (size <= 0 || tsr_value_write_at(writer_, static_cast<std::size_t>(position_), bytes,
                                            static_cast<std::size_t>(size)) != TSR_OK) {
            return 0;
        }
        position_ += size;
        length_ = position_ > length_ ? position_ : length_;
        return size;
    }

    Letter overflow(Letter letter) override {
        const Char byte = Traits::to_char_type(letter);
        const bool taken = letter == Traits::eof() || xsputn(&byte, 1) == 1;
        return taken ? Traits::not_eof(letter) : Traits::eof();
    }

    tsr_value_writer* writer_;
    Offset position_ = 0;
    Offset length_ = 0;
};

template <class Char>
class TESSERA_LOCAL ValueInput final : public ValueBuffer<Char> {
    using Base = ValueBuffer<Char>;
    using typename Base::Letter;
    using typename Base::Offset;
    using typename Base::Traits;

public:
    ValueInput(const void* bytes, std::size_t size) : stream_(this) {
        // A stream buffer never writes to its get area.
        Char* start = static_cast<Char*>(const_cast<void*>(bytes));
        this->setg(start, start, start + size);
    }

    std::basic_istream<Char>& stream() noexcept { return stream_; }

    /// How far the reader came, which is past the end if it asked for more than there is.
    std::size_t reach() const noexcept {
        const bool overran = soughtPast_ || skippedPast_ || (stream_.fail() && stream_.eof());
        const Offset farthest = position() > farthest_ ? position() : farthest_;
        return static_cast<std::size_t>(overran ? length() + 1 : farthest);
    }

private:
    Offset position() const override { return this->gptr() - this->eback(); }
    Offset length() const override { return this->egptr() - this->eback(); }

    bool moveTo(Offset target) override {
        if (target > length()) {
            soughtPast_ = true;
            return false;
        }
        farthest_ = position() > farthest_ ? position() : farthest_;
        this->setg(this->eback(), this->eback() + target, this->egptr());
        return true;
    }

#if defined(__GLIBCXX__) && defined(__GNUC__)
    // An `ignore(n)` that runs out leaves a stream just as a `peek` or a `getline` at the end does,
    // and those are no fault. Only the caller tells them apart. So `ignore` alone is shown a byte
    // past the end, and has overrun if it takes it.

    using Count = decltype(std::declval<Base&>().in_avail());
    /// What `ignore` takes for "all the rest".
    static constexpr Count unbounded = PTRDIFF_MAX;

    struct Stream : std::basic_istream<Char> {
        using std::basic_istream<Char>::basic_istream;
        Count& counted() noexcept { return this->_M_gcount; }
    };

    /// The places in the standard library from which a buffer is called at its end.
    struct Callers {
        const void* addresses[16];
        std::size_t count;

        bool has(const void* address) const noexcept {
            for (std::size_t at = 0; at < count; ++at) {
                if (addresses[at] == address) {
                    return true;
                }
            }
            return false;
        }
    };

    static Callers learnCallersInIgnore() {
        Callers callers{};
        const auto watch = [&](std::size_t size, auto use) {
            ValueInput input("ab", size);
            input.learning_ = &callers;
            use(input.stream_);
        };
        for (std::size_t size = 0; size <= 2; ++size) {
            watch(size, [](Stream& in) { in.ignore(unbounded); });
        }
        watch(0, [](Stream& in) { in.ignore(); });
        // An unoptimised library makes every call from the same place, which tells nothing.
        const Callers inIgnore = callers;
        watch(0, [](Stream& in) { in.peek(); });
        watch(0, [](Stream& in) { in.get(); });
        return callers.count == inIgnore.count + 2 ? inIgnore : Callers{};
    }

    bool isInIgnore(const void* caller) {
        if (learning_ == nullptr) {
            static const Callers inIgnore = learnCallersInIgnore();
            return inIgnore.has(caller);
        }
        if (!learning_->has(caller) && learning_->count < 16) {
            learning_->addresses[learning_->count++] = caller;
        }
        return true;
    }

    TESSERA_NOINLINE Letter underflow() override {
        return isInIgnore(__builtin_return_address(0)) ? Letter() : Traits::eof();
    }

    TESSERA_NOINLINE Letter uflow() override {
        if (!isInIgnore(__builtin_return_address(0))) {
            return Traits::eof();
        }
        // With its count at the top, only an unbounded `ignore` comes back for a second byte.
        if (!skippedPast_) {
            skippedPast_ = true;
            trueCount_ = std::exchange(stream_.counted(), unbounded - 1) - 1;
            return Letter();
        }
        if (stream_.counted() == unbounded) {
            skippedPast_ = false;
            stream_.counted() = trueCount_;
        }
        return Traits::eof();
    }

    Count trueCount_ = 0;
    Callers* learning_ = nullptr;
#else
    using Stream = std::basic_istream<Char>;
#endif

    Stream stream_;
    Offset farthest_ = 0;
    bool soughtPast_ = false;
    bool skippedPast_ = false;
};

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
