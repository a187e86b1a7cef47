#include "pack.h"

using Repeats = Pack<int, const int, float, int, void>;

static_assert(std::is_same_v<decltype(Repeats::size), const int>);
static_assert(std::is_same_v<decltype(Repeats::index<int>), const int>);
static_assert(std::is_same_v<size_t, std::size_t>);

static_assert(Repeats::size == 5);
static_assert(Repeats::index<int> == 0 && Repeats::index<const int> == 1);
static_assert(Repeats::index<void> == 4);
static_assert(Repeats::index<char> == -1 && Repeats::index<int&> == -1);
static_assert(Repeats::contains<float> && !Repeats::contains<const float>);
static_assert(std::is_same_v<Repeats::type<1>, const int>);
static_assert(std::is_same_v<Repeats::type<3>, int>);
static_assert(std::is_same_v<Repeats::type<4>, void>);

static_assert(Pack<>::size == 0 && Pack<>::index<int> == -1 && !Pack<>::contains<int>);

static_assert(pack_detail::packSize<> == 0 && pack_detail::packSize<int, int> == 2);
static_assert(std::is_same_v<pack_detail::packIndexToType<1, int, bool>, bool>);
static_assert(pack_detail::packTypeToIndex<bool, int, bool> == 1);
static_assert(pack_detail::packTypeToIndex<bool> == -1);

template <class... Ts>
constexpr int indexOfBool = Pack<Ts...>::template index<bool>;
static_assert(indexOfBool<int, float, bool> == 2);

#include "entity_manager.h"

#include "registry.h"
