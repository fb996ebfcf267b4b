// Declarations of variables, functions and typedefs, and definitions of functions.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

void lower_declaration(Context& cx, const grammar::Declaration& declaration);
void define_function(Context& cx, const grammar::FunctionDefinition& definition);
void check_assertion(Context& cx, const grammar::StaticAssert& assertion);

/// A local of the current function, declared in the current scope and block.
ir::Variable* declare_local(Context& cx, grammar::Name name, const Type* type);

/// The same for a name that stands for the object at `address`. Gives the pointer that holds that.
ir::Variable* declare_reference(Context& cx, grammar::Name name, const Type* type, const ir::Expr& address);

/// Gives each thread of the host its own copy of a global, which begins with the value that it has been given
/// so far.
void make_thread_local(Context& cx, ir::Variable& variable, Location where);

/// At the end of a unit: gives each tentative definition its size (C11 6.9.2).
void complete_tentative_definitions(Context& cx);

}  // namespace accsh::sema
