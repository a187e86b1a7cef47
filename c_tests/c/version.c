#include <tessera.h>

#include "check.h"

TEST(the_library_is_the_version_of_the_header) {
    CHECK(tsr_version() == TSR_VERSION);
    CHECK(tsr_version_supports(TSR_VERSION));
}

TEST(a_header_of_a_later_minor_version_is_refused) {
    CHECK(!tsr_version_supports(TSR_VERSION + 1000));
}
