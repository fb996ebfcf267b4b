// The one copy of fmt's own code. Distributions have no static libfmt, accsh must not need a shared one, and
// as a header-only library it would add five seconds to the compilation of every file.

#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
