// How much the reader takes before it refuses. Each bound is far above what programs need.
#pragma once

#include <cstddef>

namespace accsh::grammar::limits {

/// Expressions, statements, declarators and initialisers within each other. A parenthesis takes one to four.
constexpr int nesting = 1024;
/// Macro calls in the arguments of macro calls.
constexpr int macro_nesting = 512;
constexpr std::size_t macro_parameters = 4096;
/// Tokens handled for one use of a macro, and for all uses in one text.
constexpr std::size_t tokens_of_one_macro = 4'000'000;
constexpr std::size_t tokens_of_all_macros = 64'000'000;
/// Tokens of one text after preprocessing.
constexpr std::size_t tokens = 16'000'000;
constexpr std::size_t include_depth = 200;
constexpr std::size_t includes = 100'000;
/// Bytes of one text and of all that it includes.
constexpr std::size_t source_bytes = std::size_t{256} << 20;
/// Errors reported for one text.
constexpr std::size_t errors = 20;

}  // namespace accsh::grammar::limits
