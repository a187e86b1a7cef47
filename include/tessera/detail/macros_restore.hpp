// Puts back what macros_hide.hpp hid.

#ifdef TESSERA_HIDING
#if TESSERA_HIDING == 1
#pragma pop_macro("new")
#pragma pop_macro("delete")
#pragma pop_macro("slots")
#pragma pop_macro("emit")
#pragma pop_macro("Status")
#pragma pop_macro("index")
#pragma pop_macro("small")
#pragma pop_macro("near")
#pragma pop_macro("far")
#pragma pop_macro("interface")
#pragma pop_macro("check")
#pragma pop_macro("box")
#pragma pop_macro("clear")
#pragma pop_macro("erase")
#pragma pop_macro("move")
#pragma pop_macro("I")
#pragma pop_macro("always_inline")
#pragma pop_macro("noinline")
#endif
#pragma pop_macro("TESSERA_HIDING")
#endif
