// Declarations of variables, functions and typedefs, and definitions of functions.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

void lower_declaration(Context& cx, const grammar::Declaration& declaration);
void define_function(Context& cx, const grammar::FunctionDefinition& definition);
void check_assertion(Context& cx, const grammar::StaticAssert& assertion);

/// A local of the current function, declared in the current scope and block.
ir::Variable* declare_local(Context& cx, grammar::Name name, const Type* type);

/// At the end of a unit: gives each tentative definition its size (C11 6.9.2).
void complete_tentative_definitions(Context& cx);

}  // namespace accsh::sema
