// Turns specifiers and declarators into types. The size of a variable-length array is computed as it is met.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

/// What `aligned` means with no number.
constexpr std::uint32_t largest_alignment = 16;

/// What the parameter list of a function's definition leaves for its body.
struct Prototype {
  Scope scope;
  std::vector<ir::Variable*> parameters;
  std::vector<ir::Block> sizes;  ///< For each parameter, the statements that its type needs.
};

/// `stands_alone` is for a declaration with no declarator, in which `struct s;` makes a new type.
const Type* resolve(Context& cx, const grammar::Specifiers& specifiers, bool stands_alone = false);
const Type* resolve(Context& cx, const grammar::TypeName& name);

/// `prototype`, if given, gets the parameters of the function that is declared.
const Type* derive(Context& cx, const Type* base, const grammar::Declarator& declarator,
                   Prototype* prototype = nullptr);

/// An array whose length, an i64, is known only at run time.
const Type* variable_array_of(Context& cx, const Type* element, const ir::Expr& length);

/// The strictest that the attributes ask for, or 0.
std::uint32_t requested_alignment(Context& cx, const grammar::Attributes& attributes);
std::uint32_t requested_alignment(Context& cx, const grammar::Specifiers& specifiers,
                                  const grammar::Declarator& declarator);

/// Adds a name that has no linkage to the current scope.
Symbol& declare(Context& cx, grammar::Name name, Symbol symbol);

}  // namespace accsh::sema
