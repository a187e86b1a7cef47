// A SparseSet that is taken before its type's first use.
#include <tessera.hpp>

#include "check.h"

namespace {

struct Late {
    int number;
};

struct Ranked {
    int number;

    static bool SortCompare(const Ranked& a, const Ranked& b) { return a.number < b.number; }
};

} // namespace

TEST(a_set_is_null_only_until_its_type_is_used) {
    tessera::World world;
    const tessera::SparseSet<Late> set = world.getSparseSet<Late>();
    const tessera::SparseSet<const Late> reader = std::as_const(world).getSparseSet<Late>();
    CHECK(!set && set.empty() && set.begin() == set.end() && world.typeIds().empty());

    world.spawn(Late{1});
    const tessera::Entity entity = world.spawn(Late{2});
    CHECK(set && set.size() == 2 && set.entityAt(1) == entity && set.get(entity)->number == 2);
    int sum = 0;
    for (const Late& late : reader) {
        sum += late.number;
    }
    CHECK(sum == 3 && reader.contains(entity) && !tessera::SparseSet<Late>());
}

TEST(an_early_set_of_a_packed_type_has_its_arrays) {
    tessera::World world;
    const tessera::SparseSet<Ranked> set = world.getSparseSet<Ranked>();
    const tessera::Entity entity = world.spawn(Ranked{7});
    CHECK(set.values()[0].number == 7 && set.entities()[0] == entity && set.begin()->number == 7);
    CHECK(set.getDataFlag() == tessera::DataFlag::Dirty && set.getDataFlagId() != 0);
}
