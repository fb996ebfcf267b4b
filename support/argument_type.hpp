// How the `...` functions of accsh.h learn the C types of their arguments, which the IR has lost.
//
// The compiler passes the script's arguments; then for each an `ArgumentType` and the extents that its type
// has, outermost first; and last the number of the script's arguments. All that it adds are i64.
#pragma once

#include <cstdint>

#include "support/scalar.hpp"

namespace accsh {

struct ArgumentType {
  enum class Form : std::uint8_t {
    number,
    array,     ///< `double a[n][m]`
    pointer,   ///< `double *p`, or `double (*p)[m]`
    indirect,  ///< A pointer to such a pointer, or an array of them.
  };

  Form form = Form::number;
  Scalar element = Scalar::none;
  bool is_bool = false;
  bool is_plain_char = false;
  std::uint32_t extents = 0;  ///< How many follow.
};

}  // namespace accsh
