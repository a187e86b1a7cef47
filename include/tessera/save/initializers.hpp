// Learning about an aggregate's members, by asking which lists of initializers it accepts.
#ifndef TESSERA_SAVE_INITIALIZERS_HPP
#define TESSERA_SAVE_INITIALIZERS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>

#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#endif

namespace tessera::detail {

template <std::size_t Count>
using Indices = std::make_index_sequence<Count>;

struct Flat;
template <std::size_t Skipped>
struct Braced;

/// Converts to each type that `Rule` accepts, with the value that `Rule` makes.
///
/// The conversions are private, so that a constructor template such as `std::optional`'s does not
/// find them and compete. The deleted one keeps a constructor without constraints from being used.
template <class Rule>
class Probe {
public:
    explicit Probe(Rule* rule) noexcept : rule_(rule) {}

private:
    friend struct Flat;
    template <std::size_t>
    friend struct Braced;

    template <class U, std::enable_if_t<Rule::template accepts<U>, int> = 0>
    operator U() && {
        return rule_->template make<U>();
    }
    template <class U, std::enable_if_t<!Rule::template accepts<U>, long> = 0>
    operator U() && = delete;

    Rule* rule_;
};

/// One probe for each index of a pack.
template <class Rule, std::size_t>
Probe<Rule> probe(Rule* rule = nullptr) noexcept {
    return Probe<Rule>(rule);
}

/// The same for a known type, which is much quicker to compile in a long list.
template <class U>
U unevaluated(std::size_t index) noexcept;

/// Gives an initializer to each member, and to each element of a member that is an array.
struct Flat {
    template <class T, class Rule, std::size_t... All>
    static auto fits(std::index_sequence<All...>)
        -> decltype(void(T{probe<Rule, All>()...}), std::true_type());
    template <class, class>
    static std::false_type fits(...);

    /// Whether a member is left after all these.
    template <class T, class Rule, std::size_t... All>
    static auto goesOn(std::index_sequence<All...>)
        -> decltype(void(T{probe<Rule, All>()..., {}}), std::true_type());
    template <class, class>
    static std::false_type goesOn(...);

    template <class T, class Rule, class Other, std::size_t... Before, std::size_t... After>
    static auto fitsOne(std::index_sequence<Before...>, std::index_sequence<After...>)
        -> decltype(void(T{probe<Other, Before>()..., probe<Rule, 0>(), probe<Other, After>()...}),
                    std::true_type());
    template <class, class, class>
    static std::false_type fitsOne(...);

    template <class T, class Rule, std::size_t... All>
    static T* build(void* room, Rule* rule, std::index_sequence<All...>) {
        return ::new (room) T{probe<Rule, All>(rule)...};
    }
};

/// Passes over some members with `{}`, which takes a whole array however large, and then gives
/// initializers to the next. No pack expands to `{}`, so each number is written out.
template <std::size_t Skipped>
struct Braced {};

// No comma comes before the braces: MSVC would drop it when there are none.
#define TESSERA_BRACED(...)                                                                        \
    template <>                                                                                    \
    struct Braced<std::initializer_list<int>{__VA_ARGS__}.size()> {                                \
        template <class T, class... Rule>                                                          \
        static auto member(void* room, Rule*... rule)                                              \
            -> decltype(void(T{__VA_ARGS__ Probe<Rule>(rule)...}), static_cast<T*>(room)) {        \
            return ::new (room) T{__VA_ARGS__ Probe<Rule>(rule)...};                               \
        }                                                                                          \
        template <class T, class U, std::size_t... All>                                            \
        static auto elements(std::index_sequence<All...>)                                          \
            -> decltype(void(T{__VA_ARGS__{unevaluated<U>(All)...}}));                             \
    };
#define TESSERA_BRACED_2(...) TESSERA_BRACED(__VA_ARGS__) TESSERA_BRACED(__VA_ARGS__{}, )
#define TESSERA_BRACED_8(...)                                                                      \
    TESSERA_BRACED_2(__VA_ARGS__)                                                                  \
    TESSERA_BRACED_2(__VA_ARGS__{}, {}, )                                                          \
    TESSERA_BRACED_2(__VA_ARGS__{}, {}, {}, {}, )                                                  \
    TESSERA_BRACED_2(__VA_ARGS__{}, {}, {}, {}, {}, {}, )
#define TESSERA_BRACED_16(...)                                                                     \
    TESSERA_BRACED_8(__VA_ARGS__)                                                                  \
    TESSERA_BRACED_8(__VA_ARGS__{}, {}, {}, {}, {}, {}, {}, {}, )
#define TESSERA_16_BRACES {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {},

TESSERA_BRACED_16()
TESSERA_BRACED_16(TESSERA_16_BRACES)
TESSERA_BRACED_16(TESSERA_16_BRACES TESSERA_16_BRACES)
TESSERA_BRACED_16(TESSERA_16_BRACES TESSERA_16_BRACES TESSERA_16_BRACES)
inline constexpr std::size_t bracedLimit = 64;

#undef TESSERA_16_BRACES
#undef TESSERA_BRACED_16
#undef TESSERA_BRACED_8
#undef TESSERA_BRACED_2
#undef TESSERA_BRACED

struct AnyType {
    template <class>
    static constexpr bool accepts = true;
    template <class U>
    U make();
};

template <class T, std::size_t Count, class Rule = AnyType>
inline constexpr bool fitsFlat = decltype(Flat::fits<T, Rule>(Indices<Count>()))::value;

/// Whether `T` has `Skipped` members, and then one that `Rule` accepts if that is given.
template <class T, std::size_t Skipped, class... Rule>
constexpr auto fitsBraced(int)
    -> decltype(void(Braced<Skipped>::template member<T>(nullptr, static_cast<Rule*>(nullptr)...)),
                bool()) {
    return true;
}
template <class T, std::size_t Skipped, class... Rule>
constexpr bool fitsBraced(long) {
    return false;
}

inline constexpr std::size_t uncounted = ~std::size_t{0};

/// The greatest number from `Low` to `High` that passes `Test`, which passes `Low` and all below.
template <class Test, std::size_t Low, std::size_t High>
constexpr std::size_t greatest() {
    constexpr std::size_t middle = High - (High - Low) / 2;
    if constexpr (Low == High) {
        return Low;
    } else if constexpr (Test::template passes<middle>(0)) {
        return greatest<Test, middle, High>();
    } else {
        return greatest<Test, Low, middle - 1>();
    }
}

template <class T>
struct FlatTest {
    template <std::size_t Count>
    static constexpr bool passes(int) {
        return fitsFlat<T, Count>;
    }
};

/// The number of initializers that `Flat` gives `T`, if it is below `Limit`.
template <class T, std::size_t Limit, std::size_t Low = 0>
constexpr std::size_t countFlat() {
    constexpr std::size_t next = Low < 4 ? 4 : 2 * Low;
    if constexpr (Low >= Limit) {
        return uncounted;
    } else if constexpr (!fitsFlat<T, Low>) {
        // Too few leave out a member that has no default constructor.
        return countFlat<T, (Limit < 64 ? Limit : 64), Low + 1>();
    } else if constexpr (fitsFlat<T, next>) {
        return countFlat<T, Limit, next>();
    } else {
        constexpr std::size_t count = greatest<FlatTest<T>, Low, next - 1>();
        return decltype(Flat::goesOn<T, AnyType>(Indices<count>()))::value ? uncounted : count;
    }
}

template <class T>
struct BracedTest {
    template <std::size_t Count>
    static constexpr bool passes(int) {
        return fitsBraced<T, Count>(0);
    }
};

/// The number of members of `T`, if `Braced` reaches them all.
template <class T>
constexpr std::size_t countBraced() {
    constexpr std::size_t count = greatest<BracedTest<T>, 0, bracedLimit - 1>();
    return fitsBraced<T, count>(0) && !fitsBraced<T, count, AnyType>(0) ? count : uncounted;
}

template <class T, std::size_t Member, class U>
struct ExtentTest {
    template <std::size_t Count>
    static constexpr auto passes(int)
        -> decltype(Braced<Member>::template elements<T, U>(Indices<Count>()), bool()) {
        return true;
    }
    template <std::size_t Count>
    static constexpr bool passes(long) {
        return false;
    }
};

/// How many `U`s a member is, in all its dimensions. The search starts from as many as fit in `T`,
/// since long lists are slow to try and a large array is most of its struct.
template <class T, std::size_t Member, class U, std::size_t High = sizeof(T) / sizeof(U),
          std::size_t Step = 1>
constexpr std::size_t countElements() {
    using Test = ExtentTest<T, Member, U>;
    constexpr std::size_t low = High > Step + 1 ? High - Step + 1 : 2;
    if constexpr (!Test::template passes<2>(0)) {
        return 1;
    } else if constexpr (Test::template passes<low>(0)) {
        return greatest<Test, low, High>();
    } else {
        return countElements<T, Member, U, low - 1, 4 * Step>();
    }
}

} // namespace tessera::detail

#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic pop
#endif

#include "../detail/macros_restore.hpp"

#endif
