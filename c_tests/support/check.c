/* The main() of every test program: `program CASE [NUMBER_OF_CASES]`. */
#include "check.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_CASES = 1024 };

static struct {
    const char* name;
    void (*body)(void);
} cases[MAX_CASES];
static int case_count;
static int checked_something;

/* Not abort(), which a death test would take for its own. */
__attribute__((noreturn)) static void stop(void) {
    fflush(NULL);
    _Exit(EXIT_FAILURE);
}

void check_register(const char* name, void (*body)(void)) {
    if (case_count == MAX_CASES) {
        fprintf(stderr, "more than %d cases: split the file\n", MAX_CASES);
        stop();
    }
    cases[case_count].name = name;
    cases[case_count].body = body;
    ++case_count;
}

/* Relaxed, so that a check orders nothing between threads and hides no race. */
void check_count(void) {
    __atomic_store_n(&checked_something, 1, __ATOMIC_RELAXED);
}

void check_fail(const char* file, int line, const char* text) {
    fprintf(stderr, "%s:%d: check failed: %s\n", file, line, text);
    stop();
}

void check_strings(const char* file, int line, const char* actual, const char* expected,
                   int whole) {
    if (actual && (whole ? strcmp(actual, expected) == 0 : strstr(actual, expected) != NULL)) {
        check_count();
        return;
    }
    fprintf(stderr, "%s:%d: \"%s\" %s \"%s\"\n", file, line, actual ? actual : "(null)",
            whole ? "is not" : "does not contain", expected);
    stop();
}

int main(int argc, char** argv) {
    if (argc > 2 && strtol(argv[2], NULL, 10) != case_count) {
        fprintf(stderr, "%d cases were compiled, but %s lines start with TEST or DEATH_TEST\n",
                case_count, argv[2]);
        return EXIT_FAILURE;
    }
    for (int i = 0; argc > 1 && i < case_count; ++i) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].body();
            if (!__atomic_load_n(&checked_something, __ATOMIC_RELAXED)) {
                fputs("the case ended without having checked anything\n", stderr);
                return EXIT_FAILURE;
            }
            return EXIT_SUCCESS;
        }
    }
    fputs("name one of these cases:\n", stderr);
    for (int i = 0; i < case_count; ++i) {
        fprintf(stderr, "  %s\n", cases[i].name);
    }
    return EXIT_FAILURE;
}
