// What follows when a later source defines a name again: for older code, and for the tables.
#pragma once

#include "ir/tracer.hpp"
#include "sema/context.hpp"

namespace accsh::sema {

/// A definition of another type, or of a constant, cannot take the place of the earlier one in code that is
/// compiled already. Warns of each function that goes on using the earlier one, and gives whether there was
/// such a definition in this call of `analyze`.
bool check_replacements(Context& cx);

/// To be called before a function or a global is used by its name.
void note_premise(Context& cx, const Symbol& symbol);

/// Whether what was planned before this call of `analyze` would still be planned so: the same functions can
/// be reached through pointers, the same scalars cannot, and the same variables are declared to be on the
/// device.
bool premises_hold(const Context& cx);

/// Marks all that has a name.
void trace_tables(const Context& cx, ir::Tracer& tracer);

/// Drops every mention of what is not marked.
void prune_tables(Context& cx, const ir::Tracer& tracer);

}  // namespace accsh::sema
