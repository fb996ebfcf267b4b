// OpenMP's context selectors: `device={kind(gpu), arch("nvptx")}, user={condition(n > 9)}`.
#include "grammar/productions.hpp"
#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

Argument trait_value(Parser& in) { return {.where = in.current().where, .expr = assignment_expression(in)}; }

/// A name, in quotes or not.
Argument trait_word(Parser& in) {
  const Location where = in.current().where;
  return {.where = where, .word = in.kind() == tok::string ? string_literal(in).bytes : word(in).text};
}

/// A trait's `score(n):` becomes its step.
void trait_score(Parser& in, Clause& trait) {
  const Token* after = in.following().kind == "("_tok ? after_brackets(&in.following()) : nullptr;
  if (in.current().text() != "score" || after == nullptr || after->kind != ":"_tok) return;
  in.take();
  match<Parens<Set<&Clause::step, expression>>, Is<":">>(in, trait);
}

template <auto property>
using Properties = opt<Parens<Do<trait_score>, Commas<Add<&Clause::arguments, property>>>>;

Clause trait(Parser& in) {
  const Name name = word(in);
  const Clause head{name.where, name.text};
  if (name.text == "condition" || name.text == "device_num")
    return read<Clause, Properties<trait_value>>(in, head);
  if (name.text == "simd" && in.kind() == "("_tok)
    throw Fault(Kind::unsupported, name.where, "clauses of 'simd' are not supported in a context selector");
  return read<Clause, Properties<trait_word>>(in, head);
}

Clause trait_set(Parser& in) {
  const Name name = word(in);
  return read<Clause, Expect<"=">, sor<Braces<Commas<Add<&Clause::parts, trait>>>, Expect<"{">>>(
      in, {name.where, name.text});
}

}  // namespace

void context_selector(Parser& in, Clause& clause) {
  match<Commas<Add<&Clause::parts, trait_set>>>(in, clause);
}

}  // namespace accsh::grammar
