// The `routine` directive, with a name or before its function.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

void lower_routine(Context& cx, const grammar::Directive& directive);

/// Gives a function that was just declared the directive that waits for it, if there is one.
void apply_routine(Context& cx, const Symbol& function);

/// Reports a directive that still waits, now that something else has followed it.
void check_routine_applied(Context& cx);

/// At the end of a unit, finds the functions that `bind` clauses name.
void resolve_bindings(Context& cx);

}  // namespace accsh::sema
