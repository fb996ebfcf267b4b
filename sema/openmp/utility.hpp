// OpenMP's directives that only say something of the program or of its variables.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

/// Assumptions, `nothing` and `declare simd`, which leave the result as it is.
void lower_hint(Context& cx, const grammar::DirectiveStmt& stmt);
void lower_error(Context& cx, const grammar::DirectiveStmt& stmt);
void lower_threadprivate(Context& cx, const grammar::DirectiveStmt& stmt);

void lower_requires(Context& cx, const grammar::DirectiveStmt& stmt);

/// Whether a `requires` directive has named this clause or memory order.
bool requires_that(const Context& cx, std::string_view word);
inline bool shares_memory(const Context& cx) { return requires_that(cx, "unified_shared_memory"); }

/// accsh has one kind of memory on each side, so all that an allocator can change is a variable's alignment.
void lower_allocate(Context& cx, const grammar::DirectiveStmt& stmt);
void read_allocate_clause(Context& cx, const Clause& clause, bool in_target);

/// Gives each allocator that has traits its handle, in a local of the current scope.
void read_uses_allocators(Context& cx, const Clause& clause);

}  // namespace accsh::sema
