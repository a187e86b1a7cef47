/* Which modules' descriptions are one type, by their spellings and mangled names. */
#include "c_api.h"

static char modules[4];

static tsr_type_desc called(int module, const char* spelling, const char* mangled) {
    tsr_type_desc desc = int_type(TSR_LAYOUT_AUTO);
    desc.module = &modules[module];
    desc.spelling = spelling;
    desc.mangled_name = mangled;
    return desc;
}

static tsr_type found(const tsr_world* world, tsr_type_desc desc) {
    tsr_type type = TSR_NO_TYPE;
    tsr_world_find_type(world, &desc, &type, NULL);
    return type;
}

TEST(one_mangled_name_is_one_type_which_keeps_its_first_spelling) {
    tsr_world* world = new_world();
    tsr_type_info info = {.struct_size = sizeof info};
    const tsr_type type = register_type(world, called(0, "Ring<>", "4RingILi8EE"));
    CHECK(found(world, called(1, "Ring<8>", "4RingILi8EE")) == type);
    CHECK(register_type(world, called(1, "Ring<8>", "4RingILi8EE")) == type);
    CHECK(found(world, called(2, "Ring<>", NULL)) == type);
    CHECK(found(world, called(2, "Ring<8>", NULL)) == type);
    OK(tsr_world_type_info(world, type, &info));
    CHECK_STR_EQ(info.spelling, "Ring<>");
    OK(tsr_world_free(world));
}

TEST(two_mangled_names_are_two_types) {
    tsr_world* world = new_world();
    const tsr_type first = register_type(world, called(0, "Tag<1>", "3TagILi1EE"));
    CHECK(found(world, called(1, "Tag<1>", "3TagILj1EE")) == TSR_NO_TYPE);
    const tsr_type second = register_type(world, called(1, "Tag<1>", "3TagILj1EE"));
    CHECK(second != first && found(world, called(2, "Tag<1>", "3TagILj1EE")) == second);
    OK(tsr_world_free(world));
}

TEST(a_type_takes_the_first_mangled_name_that_it_is_given) {
    tsr_world* world = new_world();
    const tsr_type type = register_type(world, called(0, "Tag<1>", NULL));
    CHECK(register_type(world, called(1, "Tag<1>", "3TagILi1EE")) == type);
    CHECK(found(world, called(2, "Tag<1>", "3TagILj1EE")) == TSR_NO_TYPE);
    OK(tsr_world_free(world));
}

TEST(a_mangled_name_joins_no_local_type_and_no_other_size) {
    tsr_world* world = new_world();
    tsr_type_desc local = called(1, "State", "5State"), wider = local;
    local.flags = TSR_TYPE_LOCAL;
    wider.size *= 2;
    register_type(world, called(0, "State", "5State"));
    CHECK(found(world, local) == TSR_NO_TYPE && found(world, wider) == TSR_NO_TYPE);
    OK(tsr_world_free(world));
}

TEST(a_declared_name_outranks_mangled_names) {
    tsr_world* world = new_world();
    tsr_type_desc first = called(0, "v1::Hit", "N2v13HitE"), second = called(1, "Hit", "3Hit");
    first.name = second.name = "Hit";
    const tsr_type type = register_type(world, first);
    CHECK(register_type(world, second) == type);
    CHECK(found(world, called(2, "Hit", "3Hit")) == TSR_NO_TYPE);
    OK(tsr_world_free(world));
}
