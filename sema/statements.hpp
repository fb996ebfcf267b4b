// Checks and lowers statements. A block of C leaves no block in the IR, only a scope here.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "sema/operand.hpp"

namespace accsh::sema {

/// In the current scope. An error in one item is reported, and the next goes on.
void lower_items(Context& cx, std::span<const grammar::Stmt* const> items);

/// In a scope of its own.
void lower_statement(Context& cx, const grammar::Stmt& stmt);

Operand lower_statement_expression(Context& cx, const grammar::Stmt& block, Use use);

/// A `for`, `while` or `do`, for the caller to emit.
ir::Stmt lower_loop(Context& cx, const grammar::Stmt& stmt);

/// What `action` emits, in a scope of its own that no jump may enter.
ir::Block lower_construct(Context& cx, const grammar::Directive& directive,
                          const std::function<void()>& action);

/// The statement inside any braces that hold nothing else.
const grammar::Stmt& unwrapped(const grammar::Stmt& stmt);

}  // namespace accsh::sema
