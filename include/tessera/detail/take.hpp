// For handles, in place of std::exchange and std::swap. Those instantiate some thirty classes for
// each type, in every file that includes a use of them.
#ifndef TESSERA_DETAIL_TAKE_HPP
#define TESSERA_DETAIL_TAKE_HPP

namespace tessera::detail {

/// Leaves a zero in its place.
template <class T>
T take(T& from) noexcept {
    T taken = static_cast<T&&>(from);
    from = T{};
    return taken;
}

template <class T>
void trade(T& left, T& right) noexcept {
    T held = static_cast<T&&>(left);
    left = static_cast<T&&>(right);
    right = static_cast<T&&>(held);
}

} // namespace tessera::detail

#endif
