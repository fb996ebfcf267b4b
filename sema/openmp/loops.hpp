// The loops that OpenMP's directives make: of `tile`, of `sections` and of iterators.
#pragma once

#include <functional>

#include "sema/clauses.hpp"

namespace accsh::sema {

/// The statement, if it is `tile` or `unroll`; else null.
const grammar::DirectiveStmt* as_transformation(const grammar::Stmt& stmt);
void lower_transformation(Context& cx, const grammar::DirectiveStmt& stmt);

/// The loop that one of those gives to the directive above it. Its own directive, if any, has only
/// `privates`.
ir::Stmt lower_generated_loop(Context& cx, const grammar::DirectiveStmt& stmt);

/// A loop that has one iteration for each section of `body`.
ir::Stmt lower_sections(Context& cx, const Directive& directive, const grammar::Stmt& body);

/// `scan`, and a `section` that is out of place. One thread runs a loop with `scan`, in order.
void lower_loop_marker(Context& cx, const grammar::DirectiveStmt& stmt);

/// Emits `action` for each i64 from 0 up to `count`.
void emit_repeated(Context& cx, const ir::Expr& count, const std::function<void(const ir::Expr&)>& action);

/// Emits `action` for each value of the clause's iterators; once if it has none.
void with_iterators(Context& cx, const Clause& clause, const std::function<void()>& action);

/// The variables from outside that count the first `count` loops of a nest.
std::vector<const ir::Variable*> outer_indices(const Context& cx, const grammar::Stmt& nest,
                                               std::uint32_t count);

}  // namespace accsh::sema
