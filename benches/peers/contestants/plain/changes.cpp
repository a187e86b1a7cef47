#include "workloads/changes.hpp"

namespace bench {
namespace {

// It only says whether any differs, which is the least that a comparison can do.
class ArrayComparer {
public:
    explicit ArrayComparer(std::size_t size) {
        for (Slot slot = 0; slot < size; ++slot) {
            values.push_back(Position::of(slot));
        }
        copies = values;
    }

    std::size_t count() const {
        const void* bytes = values.data();
        return std::memcmp(bytes, copies.data(), values.size() * sizeof(Position)) != 0 ? 1 : 0;
    }

    Position& last() { return values.back(); }

private:
    std::vector<Position> values;
    std::vector<Position> copies;
};

const Entries entries([] {
    enter<ComparisonTrial<ArrayComparer>>("changes-compared", {"memcmp", Side::Reference});
});

} // namespace
} // namespace bench
