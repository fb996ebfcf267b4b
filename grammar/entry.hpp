// How an entry of the REPL ends.
#pragma once

#include "grammar/syntax.hpp"

namespace accsh::grammar {

/// Whether a directive in it is about declarations that are still to come: a last `routine`, or a
/// `declare target` that has no end.
bool awaits_declarations(const Unit& entry);

/// Whether it ends in an `if` that an `else` on the next line would belong to.
bool may_take_else(const Unit& entry);

/// Whether it ends in an expression with no `;`.
bool ends_in_value(const Unit& entry);

}  // namespace accsh::grammar
