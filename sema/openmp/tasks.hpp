// OpenMP's tasks, and the directives that wait for them.
#pragma once

#include <functional>
#include "sema/clauses.hpp"

namespace accsh::sema {

/// `task` and `taskloop`.
void lower_task(Context& cx, const grammar::DirectiveStmt& stmt);
void lower_taskgroup(Context& cx, const grammar::DirectiveStmt& stmt);

/// Also `taskyield`.
void lower_taskwait(Context& cx, const grammar::DirectiveStmt& stmt);
void lower_depobj(Context& cx, const grammar::DirectiveStmt& stmt);

/// For a construct that has ended before the next statement runs: waits for the tasks that it depends on.
void await_dependences(Context& cx, const Clauses& clauses);

/// The same before `emit_deferrable`. With `nowait`, `--check` takes them for the construct's, not the
/// thread's.
void await_deferrable_dependences(Context& cx, const Clauses& clauses);

/// Around a `target` construct: tells `--check` if `nowait` lets its work go on after it.
void emit_deferrable(Context& cx, const Clauses& clauses, const std::function<void()>& action);

}  // namespace accsh::sema
