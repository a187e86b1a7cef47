/* A FILE is used by the caller's own C runtime, and by the library's only for older programs. */
#include <stdio.h>

static int calls = 0;

/* These stand for the caller's runtime. */
#define fwrite(...) (++calls, fwrite(__VA_ARGS__))
#define fread(...) (++calls, fread(__VA_ARGS__))

#include <tessera.h>

#include "check.h"

static void go_through_a_file(tsr_status (*save)(const tsr_world*, FILE*, tsr_error*),
                              tsr_status (*load)(tsr_world*, FILE*, const tsr_load_options*,
                                                 tsr_error*),
                              bool in_caller) {
    FILE* file = tmpfile();
    tsr_world* world;
    tsr_entity entity;
    CHECK(tsr_world_new(NULL, &world) == TSR_OK && tsr_world_create(world, &entity) == TSR_OK);
    CHECK(save(world, file, NULL) == TSR_OK && (calls != 0) == in_caller);
    CHECK(tsr_world_destroy(world, entity) == TSR_OK && fseek(file, 0, SEEK_SET) == 0);
    calls = 0;
    CHECK(load(world, file, NULL, NULL) == TSR_OK && (calls != 0) == in_caller);
    CHECK(tsr_world_destroy(world, entity) == TSR_OK);
    CHECK(fclose(file) == 0 && tsr_world_free(world) == TSR_OK);
}

TEST(the_caller_reads_and_writes_its_own_file) {
    go_through_a_file(tsr_world_save_file, tsr_world_load_file, true);
}

#undef tsr_world_save_file
#undef tsr_world_load_file

TEST(the_exported_calls_still_work) {
    go_through_a_file(tsr_world_save_file, tsr_world_load_file, false);
}
