// What follows when a later source defines a name again: for older code, and for the tables.
#pragma once

#include "ir/tracer.hpp"
#include "sema/context.hpp"

namespace accsh::sema {

/// A definition of another type, or of a constant, cannot take the place of the earlier one in code that is
/// compiled already. Warns of each function that goes on using the earlier one, and gives whether there was
/// such a definition since the tables were `before`.
bool check_replacements(Context& cx, const Tables& before);

/// Marks all that has a name.
void trace_tables(const Context& cx, ir::Tracer& tracer);

/// Drops every mention of what is not marked.
void prune_tables(Context& cx, const ir::Tracer& tracer);

}  // namespace accsh::sema
