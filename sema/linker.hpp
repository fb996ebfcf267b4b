// Which function or global a name stands for, across files and with the library behind them.
#pragma once

#include <functional>
#include <optional>

#include "sema/context.hpp"

namespace accsh::sema {

/// Notes the external names that `unit` defines. With all of them known in advance, a declaration can be
/// bound at once: to the program if it has the name anywhere, else to the library.
void note_definitions(Context& cx, const grammar::Unit& unit);

/// What the declarations and the definition of each function of `unit` say together, by its name.
std::map<std::string_view, grammar::Attributes> function_attributes(const grammar::Unit& unit);

/// Whether the definition of a function with the attribute `weak` gives way to another.
bool is_overridden(const Context& cx, std::string_view name);

/// What a name in an expression means, or null. Notes the use, in case nothing ever defines it.
const Symbol* look_up(Context& cx, grammar::Name name);

/// Whether a function that was just looked up is declared `weak` and defined nowhere, so that its address is
/// null. Its use then needs no definition.
bool take_as_absent(Context& cx, grammar::Name name, const Symbol& symbol);

/// For a call of a name that nothing has declared.
void declare_implicitly(Context& cx, grammar::Name name);

/// The library's function, even if no text has declared it.
std::optional<Symbol> library_function(Context& cx, std::string_view name);

struct Linkage {
  bool is_internal = false;  ///< `static`
  bool is_definition = false;
  bool is_weak = false;        ///< As `Definition::is_weak`.
  std::string_view link_name;  ///< What other files and libraries call it, if not by its own name.
};

/// Declares a function, or a variable that has linkage, in the current scope. For a definition, the caller
/// then gives the symbol's function its body, or its variable a value.
Symbol declare_linked(Context& cx, grammar::Name name, const Type* type, Linkage linkage);

/// A global or a function that no name links to.
ir::Variable* add_global(Context& cx, grammar::Name name, const Type* type);
ir::Function* add_function(Context& cx, grammar::Name name, const Type* type);

/// A function that calls `builtin`, to stand for it where an address is needed.
ir::Function* wrapper_of(Context& cx, const ir::Builtin& builtin, Location where);

/// Each function and variable that a unit declares or defines at its top level.
void for_each_declarator(
    const grammar::Unit& unit,
    const std::function<void(const grammar::Specifiers&, const grammar::Declarator&)>& visit);

}  // namespace accsh::sema
