// Hides other libraries' macros whose names Tessera or the standard library uses. Each public
// header starts with this file and ends with macros_restore.hpp, so neither has an include guard.
//
// Two kinds stay as they are. The standard library may undefine `min` and `max` for good, and
// windows.h renames `RegisterClass` here as it does in the user's code.

#pragma push_macro("TESSERA_HIDING")
#ifdef TESSERA_HIDING
// An outer header has done it.
#undef TESSERA_HIDING
#define TESSERA_HIDING 2
#else
#define TESSERA_HIDING 1

// Debugging allocators
#pragma push_macro("new")
#undef new
#pragma push_macro("delete")
#undef delete

// Qt
#pragma push_macro("slots")
#undef slots
#pragma push_macro("emit")
#undef emit

// Xlib
#pragma push_macro("Status")
#undef Status
#pragma push_macro("index")
#undef index

// windows.h
#pragma push_macro("small")
#undef small
#pragma push_macro("near")
#undef near
#pragma push_macro("far")
#undef far
#pragma push_macro("interface")
#undef interface

// Unreal, and Apple's AssertMacros.h
#pragma push_macro("check")
#undef check

// curses
#pragma push_macro("box")
#undef box
#pragma push_macro("clear")
#undef clear
#pragma push_macro("erase")
#undef erase
#pragma push_macro("move")
#undef move

// complex.h
#pragma push_macro("I")
#undef I

// Short names for attributes
#pragma push_macro("always_inline")
#undef always_inline
#pragma push_macro("noinline")
#undef noinline
#endif
