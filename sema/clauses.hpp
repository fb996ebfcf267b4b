// What the clauses of OpenACC and OpenMP have in common: where they may stand, and their plain operands.
#pragma once

#include <span>
#include <vector>

#include "sema/context.hpp"

namespace accsh::sema {

using grammar::Clause;
using grammar::Directive;
using Clauses = std::vector<const Clause*>;

/// The clauses of `directive`, each of which must be among the words of `allowed`.
Clauses checked_clauses(const Directive& directive, std::string_view allowed);

const Clause* find_clause(const Clauses& clauses, std::string_view name);
bool has_modifier(const Clause& clause, std::string_view name);

const Clause* find_part(const Clause& clause, std::string_view name);

/// The first word in its parentheses, which must be one of `allowed`.
std::string_view checked_word(const Clause& clause, std::string_view allowed);

/// A copy that has just this one of its arguments.
Clause with_only(Clause clause, const grammar::Argument& argument);

/// The argument of a clause that takes just one.
const grammar::Argument& only_argument(const Clause& clause);

/// These give what ir/directive.hpp asks for: a constant, or a temporary that is set now.
ir::Expr fixed_condition(Context& cx, const Clause& clause);
ir::Expr fixed_integer(Context& cx, const Clause& clause, const grammar::Argument& argument);

/// An i64 that counts something, so that a constant below one is an error. It may be any expression.
ir::Expr lower_count(Context& cx, const Clause& clause, const grammar::Argument& argument);

/// The same for a count that is only a hint: it is checked, and nothing is emitted.
void check_count(Context& cx, const Clause& clause, const grammar::Argument& argument);

/// The constant number of loops in `collapse`.
std::uint32_t collapse_count(Context& cx, const Clause& clause);

/// The loop under a loop directive, for the caller to give its directive and emit.
ir::Stmt lower_associated_loop(Context& cx, const Directive& directive, const grammar::Stmt& body);

}  // namespace accsh::sema
