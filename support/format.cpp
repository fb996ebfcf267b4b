// The one copy of fmt's own code. Distributions have no static libfmt, accsh must not need a shared one, and
// as a header-only library it would add five seconds to the compilation of every file.

#include <fmt/format-inl.h>

#include <locale>

// The templates that fmt's headers only declare.
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
template auto fmt::detail::dragonbox::to_decimal<float>(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal<double>(double) noexcept -> decimal_fp<double>;
template auto fmt::detail::locale_ref::get<std::locale>() const -> std::locale;
#if FMT_VERSION < 110100
template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
#endif
