// diff: what differs between two worlds.
#ifndef TESSERA_DIFF_HPP
#define TESSERA_DIFF_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "world.hpp"

namespace tessera {

/// As `tsr_difference` describes it.
struct Difference {
    Entity entity;
    std::string type;
    std::string field;
    std::string before;
    std::string after;
};

/// What `diff` has found. Reading one that has failed calls `throwIfFailed`, so that a failure
/// never passes for equal worlds. A template only so that few files compile it.
template <class Item>
class BasicDifferences {
public:
    const Outcome& outcome() const noexcept { return outcome_; }

    TESSERA_LOCAL auto begin() const { return items().begin(); }
    TESSERA_LOCAL auto end() const { return items().end(); }
    TESSERA_LOCAL bool empty() const { return items().empty(); }
    TESSERA_LOCAL std::size_t size() const { return items().size(); }
    TESSERA_LOCAL const Item& operator[](std::size_t position) const { return items()[position]; }

private:
    friend struct detail::Comparison;

    TESSERA_LOCAL const std::vector<Item>& items() const {
        outcome_.throwIfFailed();
        return items_;
    }

    std::vector<Item> items_;
    Outcome outcome_;
};

using Differences = BasicDifferences<Difference>;

namespace detail {

struct Comparison {
    /// `compare` makes the C call, given its last three arguments.
    template <class Item, class Compare>
    TESSERA_LOCAL static BasicDifferences<Item> collect(const World& first, const World& second,
                                                        std::size_t most, Compare compare) {
        BasicDifferences<Item> found;
        auto add = [&](const tsr_difference& it) {
            found.items_.push_back(
                {Entity(it.entity), it.type_name, it.field, it.before, it.after});
            return found.items_.size() < most;
        };
        Visitor<decltype(add)> visitor{add};
        tsr_error error;
        // A serializer of either world may throw.
        first.callReading([&] {
            second.callReading(
                [&] { return compare(&visitor.template call<tsr_difference>, &visitor, &error); });
            return error.status;
        });
        rethrow(visitor.thrown);
        found.outcome_ = Outcome(error);
        return found;
    }
};

} // namespace detail

/// Lists what differs, up to `most` things and at least one. It finds nothing exactly if the
/// checksums are equal, and fails where one of them does.
template <class Item = Difference>
[[nodiscard]] TESSERA_LOCAL BasicDifferences<Item> diff(const World& before, const World& after,
                                                        std::size_t most = SIZE_MAX) {
    return detail::Comparison::collect<Item>(before, after, most, [&](auto... rest) {
        return tsr_world_diff(before.native(), after.native(), rest...);
    });
}

/// The same for two snapshots of a world. A null pointer stands for the world as it is.
template <class Item = Difference>
[[nodiscard]] TESSERA_LOCAL BasicDifferences<Item>
diff(World& world, const Snapshot* before, const Snapshot* after, std::size_t most = SIZE_MAX) {
    const auto isEmpty = [](const Snapshot* it) {
        return it != nullptr && it->native() == nullptr;
    };
    const auto native = [](const Snapshot* it) { return it != nullptr ? it->native() : nullptr; };
    // A snapshot that was never taken has no handle, and must not pass for the world.
    tsr_world* handle = isEmpty(before) || isEmpty(after) ? nullptr : world.native();
    return detail::Comparison::collect<Item>(world, world, most, [&](auto... rest) {
        return tsr_world_diff_snapshots(handle, native(before), native(after), rest...);
    });
}

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
