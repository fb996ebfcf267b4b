// Optional includes: brings in the library's declarations and macros as a program mentions their names.
#pragma once

#include "grammar/context.hpp"

namespace accsh::grammar {

/// Parses into `Context::library_items` the declaration of each name and tag among the tokens from `first` up
/// to `stop` that the library has and that has not been handed out before.
void declare_library_names(Context& context, const Token* first, const Token* stop = nullptr);

/// Replaces, in its list, the use of a standard macro that starts at `name`. Gives whether there was one.
/// The parser asks for this, as only it knows whether the program has declared the name.
bool expand_implicit_macro(Context& context, Token& name);

}  // namespace accsh::grammar
