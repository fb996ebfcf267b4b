// The productions that one part of the grammar needs of another.
// Each reads its construct from the parser's position, or throws a Fault.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "grammar/parser.hpp"
#include "grammar/vocabulary.hpp"

namespace accsh::grammar {

// expression.cpp
Name identifier(Parser& in);
bool starts_identifier(Parser& in);
StringLiteral string_literal(Parser& in);
const Expr* expression(Parser& in);
const Expr* assignment_expression(Parser& in);
const Expr* constant_expression(Parser& in);

// attribute.cpp
bool starts_attribute(Parser& in);
/// The first token from `token` on that is not part of an attribute.
Token* after_attributes(Token* token);
void attributes(Parser& in, Attributes& result);
/// Reads attributes where none of them has an effect.
void skip_attributes(Parser& in);
/// What stands in the parentheses of `_Alignas` or `aligned`, with them.
Alignment alignment(Parser& in);

// assembly.cpp
bool starts_assembly(Parser& in);
Assembly assembly_statement(Parser& in);

/// The `asm("name")` after a declarator.
std::string_view link_name(Parser& in);

// specifiers.cpp
enum class Naming : std::uint8_t { required, optional, none };  ///< Of the declarator that follows.
bool starts_specifiers(Parser& in, Token& token);
bool starts_type_name(Parser& in);
/// With no type among them, they mean `int`.
const Specifiers* specifiers(Parser& in, Naming naming);

// declarator.cpp
Declarator declarator(Parser& in, Naming naming);
const TypeName* type_name(Parser& in);

// declaration.cpp
Designator designator(Parser& in);
const Initializer* initializer(Parser& in);
/// A Declaration, a StaticAssert or, at file scope, a FunctionDefinition.
const Stmt* declaration(Parser& in);
const Stmt* member_declaration(Parser& in);
bool starts_declaration(Parser& in);

// statement.cpp
const Stmt* statement(Parser& in);
const Stmt* block(Parser& in);
std::vector<const Stmt*> translation_unit(Parser& in);

// clause.cpp
Name word(Parser& in);
/// What follows the name, at `where`, of a clause or directive of this form.
Clause clause_arguments(Parser& in, const ClauseForm& form, Location where);

// directive.cpp
DirectiveStmt directive_statement(Parser& in);
/// An OpenMP directive with its clauses, up to the closing parenthesis of the clause that it stands in.
const Directive* directive_variant(Parser& in);

// selector.cpp
/// Adds the sets of a context selector to the parts of `clause`.
void context_selector(Parser& in, Clause& clause);

// recovery.cpp
/// Reports the `fault` of the item that starts at `first` and moves past that item. Gives false, having done
/// nothing, where what follows could not be trusted.
bool recover(Parser& in, Token& first, const Fault& fault);

}  // namespace accsh::grammar
