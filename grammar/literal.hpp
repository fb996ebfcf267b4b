// The values of constants and string literals (C11 6.4.4, 6.4.5). Each function throws a Fault for a bad one.
#pragma once

#include <span>

#include "grammar/arena.hpp"
#include "grammar/syntax.hpp"
#include "grammar/token.hpp"
#include "support/diagnostic.hpp"

namespace accsh::grammar {

/// An IntegerLiteral or a FloatLiteral.
Expr::Node decode_number(const Token& token);

IntegerLiteral decode_character(const Token& token, Diagnostics& diagnostics);

/// Joins adjacent string literals.
StringLiteral decode_strings(std::span<const Token* const> tokens, Arena& arena, Diagnostics& diagnostics);

}  // namespace accsh::grammar
