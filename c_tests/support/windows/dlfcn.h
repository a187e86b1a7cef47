/* As much of dlfcn.h as the tests and examples use, over Windows' loader. */
#ifndef TESSERA_TESTS_WINDOWS_DLFCN_H
#define TESSERA_TESTS_WINDOWS_DLFCN_H

#include <windows.h>

enum { RTLD_NOW = 0, RTLD_GLOBAL = 0, RTLD_NOLOAD = 1 };

static inline void* dlopen(const char* path, int flags) {
    HMODULE loaded;
    if (flags & RTLD_NOLOAD) {
        GetModuleHandleExA(0, path, &loaded);
        return loaded;
    }
    return LoadLibraryA(path);
}

static inline void* dlsym(void* library, const char* name) {
    return (void*)(UINT_PTR)GetProcAddress((HMODULE)library, name);
}

static inline int dlclose(void* library) {
    return FreeLibrary((HMODULE)library) ? 0 : -1;
}

static inline const char* dlerror(void) {
    return "Windows could not load the library, or find the function";
}

#endif
