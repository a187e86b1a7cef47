#include <tessera.hpp>

#include "check.h"
#include "entity_manager.h"

#include "macros.hpp"
#include "use.hpp"

TEST(the_macros_may_follow_the_headers) {
    useUnderMacros();
}
