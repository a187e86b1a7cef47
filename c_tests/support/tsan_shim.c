/* rustc's instrumentation calls these, and the ThreadSanitizer runtimes of GCC 12 and Clang 14 lack
 * them. Every runtime watches the plain functions. scripts/test-races links this into the core. */
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void* __tsan_memcpy(void* to, const void* from, size_t size) {
    return memcpy(to, from, size);
}

__attribute__((weak)) void* __tsan_memmove(void* to, const void* from, size_t size) {
    return memmove(to, from, size);
}

__attribute__((weak)) void* __tsan_memset(void* to, int byte, size_t size) {
    return memset(to, byte, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */
