// What printf and scanf share: the arguments that follow a format, and the parts of a conversion.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "stdlib/checked.hpp"
#include "support/format_text.hpp"

namespace accsh::stdlib {

/// Hands out the arguments of a format one by one, each checked against the conversion that takes it.
class FormatArguments {
 public:
  /// Those that the `...` of the call took, after its `named` parameters.
  FormatArguments(const Call& call, std::size_t named) : call_(call), first_(named) {}

  /// Those in a `va_list`. They have no types, so only their bounds can be checked.
  FormatArguments(const Call& call, Pointer list);

  /// Makes the argument with this number, from 1, the next: `%2$d`.
  void seek(std::size_t number);

  /// `conversion` is the text that messages quote.
  std::int64_t integer(std::string_view conversion);
  double real(std::string_view conversion);
  long double long_real(std::string_view conversion);
  Pointer pointer(std::string_view conversion);

 private:
  struct Argument {
    Scalar type;
    runtime::Value value;
  };

  Argument next(std::string_view conversion, Scalar wanted);
  Argument next_packed(std::string_view conversion, Scalar wanted);
  [[noreturn]] void fail_missing(std::string_view conversion) const;
  [[noreturn]] void fail_type(std::string_view conversion, std::string_view wanted, Scalar given) const;

  const Call& call_;
  std::size_t first_ = 0;
  std::optional<Pointer> list_;
  std::size_t taken_ = 0;
  std::uint64_t offset_ = 0;         ///< In the list.
  std::optional<double> imaginary_;  ///< The second half of a complex argument, which gcc passes as two.
};

using namespace format_text;

/// `2$`, which selects an argument.
inline void take_position(std::string_view& text, FormatArguments& arguments) {
  std::string_view rest = text;
  const int number = take_number(rest).value_or(0);
  if (number == 0 || !take(rest, '$')) return;
  arguments.seek(static_cast<std::size_t>(number));
  text = rest;
}

}  // namespace accsh::stdlib
