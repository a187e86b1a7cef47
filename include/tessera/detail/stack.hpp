// Which values are kept off the stack.
#ifndef TESSERA_DETAIL_STACK_HPP
#define TESSERA_DETAIL_STACK_HPP

namespace tessera::detail {

template <class T>
inline constexpr bool isLarge = sizeof(T) > 16384; // NOLINT(bugprone-sizeof-expression)

} // namespace tessera::detail

#endif
