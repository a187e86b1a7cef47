// Applying a macro to each of a list of names.
#ifndef TESSERA_SAVE_EACH_HPP
#define TESSERA_SAVE_EACH_HPP

// MSVC's older preprocessor needs the extra pass to split __VA_ARGS__.
#define TESSERA_RESCAN(tokens) tokens
#define TESSERA_E1(f, m) f(m)
#define TESSERA_E2(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E1(f, __VA_ARGS__))
#define TESSERA_E3(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E2(f, __VA_ARGS__))
#define TESSERA_E4(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E3(f, __VA_ARGS__))
#define TESSERA_E5(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E4(f, __VA_ARGS__))
#define TESSERA_E6(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E5(f, __VA_ARGS__))
#define TESSERA_E7(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E6(f, __VA_ARGS__))
#define TESSERA_E8(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E7(f, __VA_ARGS__))
#define TESSERA_E9(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E8(f, __VA_ARGS__))
#define TESSERA_E10(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E9(f, __VA_ARGS__))
#define TESSERA_E11(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E10(f, __VA_ARGS__))
#define TESSERA_E12(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E11(f, __VA_ARGS__))
#define TESSERA_E13(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E12(f, __VA_ARGS__))
#define TESSERA_E14(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E13(f, __VA_ARGS__))
#define TESSERA_E15(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E14(f, __VA_ARGS__))
#define TESSERA_E16(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E15(f, __VA_ARGS__))
#define TESSERA_E17(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E16(f, __VA_ARGS__))
#define TESSERA_E18(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E17(f, __VA_ARGS__))
#define TESSERA_E19(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E18(f, __VA_ARGS__))
#define TESSERA_E20(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E19(f, __VA_ARGS__))
#define TESSERA_E21(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E20(f, __VA_ARGS__))
#define TESSERA_E22(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E21(f, __VA_ARGS__))
#define TESSERA_E23(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E22(f, __VA_ARGS__))
#define TESSERA_E24(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E23(f, __VA_ARGS__))
#define TESSERA_E25(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E24(f, __VA_ARGS__))
#define TESSERA_E26(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E25(f, __VA_ARGS__))
#define TESSERA_E27(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E26(f, __VA_ARGS__))
#define TESSERA_E28(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E27(f, __VA_ARGS__))
#define TESSERA_E29(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E28(f, __VA_ARGS__))
#define TESSERA_E30(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E29(f, __VA_ARGS__))
#define TESSERA_E31(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E30(f, __VA_ARGS__))
#define TESSERA_E32(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E31(f, __VA_ARGS__))
#define TESSERA_E33(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E32(f, __VA_ARGS__))
#define TESSERA_E34(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E33(f, __VA_ARGS__))
#define TESSERA_E35(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E34(f, __VA_ARGS__))
#define TESSERA_E36(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E35(f, __VA_ARGS__))
#define TESSERA_E37(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E36(f, __VA_ARGS__))
#define TESSERA_E38(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E37(f, __VA_ARGS__))
#define TESSERA_E39(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E38(f, __VA_ARGS__))
#define TESSERA_E40(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E39(f, __VA_ARGS__))
#define TESSERA_E41(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E40(f, __VA_ARGS__))
#define TESSERA_E42(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E41(f, __VA_ARGS__))
#define TESSERA_E43(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E42(f, __VA_ARGS__))
#define TESSERA_E44(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E43(f, __VA_ARGS__))
#define TESSERA_E45(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E44(f, __VA_ARGS__))
#define TESSERA_E46(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E45(f, __VA_ARGS__))
#define TESSERA_E47(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E46(f, __VA_ARGS__))
#define TESSERA_E48(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E47(f, __VA_ARGS__))
#define TESSERA_E49(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E48(f, __VA_ARGS__))
#define TESSERA_E50(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E49(f, __VA_ARGS__))
#define TESSERA_E51(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E50(f, __VA_ARGS__))
#define TESSERA_E52(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E51(f, __VA_ARGS__))
#define TESSERA_E53(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E52(f, __VA_ARGS__))
#define TESSERA_E54(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E53(f, __VA_ARGS__))
#define TESSERA_E55(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E54(f, __VA_ARGS__))
#define TESSERA_E56(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E55(f, __VA_ARGS__))
#define TESSERA_E57(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E56(f, __VA_ARGS__))
#define TESSERA_E58(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E57(f, __VA_ARGS__))
#define TESSERA_E59(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E58(f, __VA_ARGS__))
#define TESSERA_E60(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E59(f, __VA_ARGS__))
#define TESSERA_E61(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E60(f, __VA_ARGS__))
#define TESSERA_E62(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E61(f, __VA_ARGS__))
#define TESSERA_E63(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E62(f, __VA_ARGS__))
#define TESSERA_E64(f, m, ...) f(m), TESSERA_RESCAN(TESSERA_E63(f, __VA_ARGS__))
#define TESSERA_65TH(m1, m2, m3, m4, m5, m6, m7, m8, m9, m10, m11, m12, m13, m14, m15, m16, m17,   \
                     m18, m19, m20, m21, m22, m23, m24, m25, m26, m27, m28, m29, m30, m31, m32,    \
                     m33, m34, m35, m36, m37, m38, m39, m40, m41, m42, m43, m44, m45, m46, m47,    \
                     m48, m49, m50, m51, m52, m53, m54, m55, m56, m57, m58, m59, m60, m61, m62,    \
                     m63, m64, chosen, ...)                                                        \
    chosen
#define TESSERA_EACH(f, ...)                                                                       \
    TESSERA_RESCAN(TESSERA_RESCAN(TESSERA_65TH(                                                    \
        __VA_ARGS__, TESSERA_E64, TESSERA_E63, TESSERA_E62, TESSERA_E61, TESSERA_E60, TESSERA_E59, \
        TESSERA_E58, TESSERA_E57, TESSERA_E56, TESSERA_E55, TESSERA_E54, TESSERA_E53, TESSERA_E52, \
        TESSERA_E51, TESSERA_E50, TESSERA_E49, TESSERA_E48, TESSERA_E47, TESSERA_E46, TESSERA_E45, \
        TESSERA_E44, TESSERA_E43, TESSERA_E42, TESSERA_E41, TESSERA_E40, TESSERA_E39, TESSERA_E38, \
        TESSERA_E37, TESSERA_E36, TESSERA_E35, TESSERA_E34, TESSERA_E33, TESSERA_E32, TESSERA_E31, \
        TESSERA_E30, TESSERA_E29, TESSERA_E28, TESSERA_E27, TESSERA_E26, TESSERA_E25, TESSERA_E24, \
        TESSERA_E23, TESSERA_E22, TESSERA_E21, TESSERA_E20, TESSERA_E19, TESSERA_E18, TESSERA_E17, \
        TESSERA_E16, TESSERA_E15, TESSERA_E14, TESSERA_E13, TESSERA_E12, TESSERA_E11, TESSERA_E10, \
        TESSERA_E9, TESSERA_E8, TESSERA_E7, TESSERA_E6, TESSERA_E5, TESSERA_E4, TESSERA_E3,        \
        TESSERA_E2, TESSERA_E1, unused))(f, __VA_ARGS__))

#endif
