// What `#pragma` and `_Pragma` do.
#pragma once

#include <span>
#include <vector>

#include "grammar/context.hpp"
#include "grammar/expander.hpp"

namespace accsh::grammar {

/// Obeys the pragma made of the tokens `line`. An OpenACC or OpenMP directive is given back between two
/// markers, to be expanded and parsed like other text. Pragmas of other tools are skipped.
std::vector<Token> obey_pragma(Context& context, Expander& expander, std::vector<Token> line);

/// Tells each token of the program, in turn, whether `FP_CONTRACT` is on. The pragma lasts to the end of its
/// compound statement, or else of the translation unit (C11 7.12.2).
void follow_contraction(Settings& settings, Token& token);

/// The tokens in the string of the `_Pragma` operator `keyword`, which is read from the expander.
std::vector<Token> read_pragma_operand(Context& context, Expander& expander, const Token& keyword);

}  // namespace accsh::grammar
