/* Test cases and checks, for C and C++. check.c holds main(), which runs one case per process. */
#ifndef TESSERA_TESTS_CHECK_H
#define TESSERA_TESTS_CHECK_H

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)
void check_register(const char* name, void (*body)(void));
void check_count(void);
__attribute__((noreturn)) void check_fail(const char* file, int line, const char* text);
void check_strings(const char* file, int line, const char* actual, const char* expected, int whole);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#define TEST(name)                                                                                 \
    static void test_##name(void);                                                                 \
    __attribute__((constructor)) static void register_##name(void) {                               \
        check_register(#name, test_##name);                                                        \
    }                                                                                              \
    static void test_##name(void)

/* Passes if the body aborts with `message` on stderr. The runner reads the message from here. */
#define DEATH_TEST(name, message) TEST(name)

/* Ends the test at once if the condition is false. Works under NDEBUG and on any thread. */
#define CHECK(...) ((__VA_ARGS__) ? check_count() : check_fail(__FILE__, __LINE__, #__VA_ARGS__))

/* A size that is zero if cut to 32 bits. Where sizes have no more than that, it is merely large. */
#define HIGH_BIT ((size_t)1 << (sizeof(size_t) > 4 ? 32 : 31))

#define CHECK_STR_EQ(actual, expected) check_strings(__FILE__, __LINE__, (actual), (expected), 1)
#define CHECK_CONTAINS(text, part) check_strings(__FILE__, __LINE__, (text), (part), 0)

#ifdef __cplusplus
#define CHECK_THROWS(Exception, ...) CHECK(check_throws<Exception>([&] { __VA_ARGS__; }))

#ifdef __cpp_exceptions
template <class Exception, class Body>
bool check_throws(Body body) {
    try {
        body();
    } catch (const Exception&) {
        return true;
    }
    return false;
}
#endif
#endif

#endif
