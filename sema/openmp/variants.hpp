// OpenMP's choices by context: `metadirective`, `declare variant` and `dispatch`.
//
// In a `target` region the device is a GPU, whatever runs it. Elsewhere a directive takes it for the host,
// and a call asks where it runs.
#pragma once

#include <optional>

#include "sema/clauses.hpp"
#include "sema/operand.hpp"

namespace accsh::sema {

void lower_metadirective(Context& cx, const grammar::DirectiveStmt& stmt);

/// What a metadirective comes to inside `constructs`, if that is settled before the run; else null.
const Directive* settled_variant(Context& cx, const Directive& metadirective, std::string_view constructs);

void declare_variant(Context& cx, const grammar::DirectiveStmt& stmt);

/// Gives a function the variants that the directives before it have named.
void attach_variants(Context& cx, const grammar::Declarator& declarator);

/// After `begin declare variant`, a definition is a variant of `name`, and gets a name of its own. It is left
/// out if no call could ever choose it.
grammar::Name name_of_definition(Context& cx, grammar::Name name);
bool is_in_unmatched_variant(Context& cx);

/// Nothing if the callee has no variants.
std::optional<Operand> lower_variant_call(Context& cx, const grammar::Call& call, const grammar::Expr& syntax,
                                          Use use);
void lower_dispatch(Context& cx, const grammar::DirectiveStmt& stmt);

}  // namespace accsh::sema
