#include "shared.hpp"

static_assert(sizeof(Ring<char, 8>) != 0);

std::string_view ringNameElsewhere() {
    constexpr std::string_view name = tessera::typeName<Ring<char>>();
    return name;
}
