// The headers compile after other libraries' macros, with no standard header ahead of those.
// test-clang-flags: -Wno-keyword-macro
// test-variant: cpp20 -std=c++20
#include "check.h"
#include "macros.hpp"

#include <tessera.h>
#include <tessera.hpp>

#include "entity_manager.h"
#include "use.hpp"

TEST(the_headers_may_follow_the_macros) {
    useUnderMacros();
}
