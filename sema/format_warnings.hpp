// Holds the literal format of a printf or a scanf against its arguments.
#pragma once

#include <span>
#include <string_view>

#include "sema/context.hpp"
#include "sema/operand.hpp"

namespace accsh::sema {

/// `function` is the library's name of the callee, and `format` the place of its last named parameter.
void warn_of_format(Context& cx, std::string_view function, const grammar::Call& call,
                    std::span<const Value> arguments, std::size_t format);

}  // namespace accsh::sema
